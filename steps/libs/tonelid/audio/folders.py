"""Walking a corpus that has a folder per language."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from tonelid.audio.decoders import AUDIO_SUFFIXES
from tonelid.audio.recording import count_channels
from tonelid.errors import note

ErrorHandler = Callable[[Path, OSError], object]  # called for a subdirectory that cannot be listed


def report_skipped(directory: Path, error: OSError) -> None:
    """Name a subdirectory that cannot be listed."""
    note(f"skipped {directory}: {error.strerror}")


def language_folders(corpus_dir: Path, suffixes: Collection[str]) -> Iterator[tuple[str, Path]]:
    """Each language's label and folder, noting the files of these kinds that lie outside them."""
    for entry in _visible_entries(corpus_dir):
        if entry.is_dir():
            yield "_".join(entry.name.split()), entry
        elif entry.suffix.lower() in suffixes:
            note(f"skipped {entry}: it is not in a language's folder")


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in AUDIO_SUFFIXES or (path.is_file() and count_channels(path) > 0)


def loose_audio(corpus_dir: Path) -> list[Path]:
    """The audio files that lie outside the languages' folders."""
    return [entry for entry in _visible_entries(corpus_dir) if not entry.is_dir() and is_audio(entry)]


def find_audio(folder: Path, on_error: ErrorHandler = report_skipped) -> list[Path]:
    """The audio files below a folder, whatever their names, noting how many others there are."""
    audio: list[Path] = []
    others: list[Path] = []
    for path in find_files(folder, on_error=on_error):
        (audio if is_audio(path) else others).append(path)
    if others:
        note(f"left out {len(others)} of the files in {folder} as not audio, such as {others[0].name}")
    return audio


def find_files(folder: Path, suffixes: Collection[str] = (), on_error: ErrorHandler = report_skipped) -> Iterator[Path]:
    """The files below a folder, or those of these kinds, following links except those that lead back up."""
    return (path for path in _walk_files(folder, on_error, ()) if not suffixes or path.suffix.lower() in suffixes)


def _walk_files(directory: Path, on_error: ErrorHandler, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    try:
        entries = [(entry, entry.is_dir()) for entry in _visible_entries(directory)]
    except OSError as error:
        if not ancestors:
            raise
        on_error(directory, error)
        return
    ancestors = (*ancestors, directory.resolve())
    for entry, is_directory in entries:
        if not is_directory:
            yield entry
        elif not any(ancestor.is_relative_to(entry.resolve()) for ancestor in ancestors):
            yield from _walk_files(entry, on_error, ancestors)


def _visible_entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
