"""What `identify` and `segment` are asked about: files, folders, listings, data directories and standard input."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tonelid.audio.decoders import AUDIO_SUFFIXES, RawFormat
from tonelid.audio.folders import ErrorHandler, find_audio, find_files, report_skipped
from tonelid.audio.recording import count_channels
from tonelid.cli.common import STANDARD_INPUT
from tonelid.cli.listings import reader_of
from tonelid.data.datadir import Utterance, is_command, read_data_dir
from tonelid.data.pipes import check_no_shell_command, find_pipe_files
from tonelid.errors import TonelidError, note
from tonelid.output_index import InputIdentity, compute_identity, make_unique_identity


@dataclass(frozen=True, slots=True)
class Input:
    name: str  # as given, or an utterance's id
    source: Path | Utterance | TonelidError | None  # None is standard input
    channel: int | None = None

    @property
    def file(self) -> Path | None:
        """The file that it is the whole length of, if there is one."""
        source = self.source
        if isinstance(source, Utterance):
            is_whole = not source.start and source.end is None and not is_command(str(source.source))
            return Path(str(source.source)) if is_whole else None
        return source if isinstance(source, Path) and self.name != STANDARD_INPUT else None

    def compute_identity(self, selection: str = "") -> InputIdentity:
        """Return the identity of its audio. `selection` describes any options that choose part of that."""
        source = self.source
        if source is None:
            return make_unique_identity()
        if isinstance(source, TonelidError):
            return self.make_error_identity(str(source))
        part = f"{'' if self.channel is None else self.channel}{selection}"
        if isinstance(source, Path):
            return compute_identity([source], part)
        part = f"{part} {source.id} {source.start} {source.end} {source.channel}"
        value = str(source.source)
        if is_command(value):
            return compute_identity(find_pipe_files(value), f"{part} {value}")
        return compute_identity([Path(value)], part)

    def make_error_identity(self, message: str = "") -> InputIdentity:
        """Return the identity that it has when it cannot even be listed, for the reason `message`."""
        return InputIdentity("", f"error {self.name}", message)


def find_inputs(names: Sequence[str], speech: bool, allow_pipes: bool) -> Iterator[Input]:
    """Yield the inputs that `names` stand for. One that cannot be listed, or may not be run, has an error as source."""
    for name in names:
        path = Path(name)
        try:
            if name == STANDARD_INPUT:
                yield Input(name, None)
            elif read := reader_of(path, speech):
                listed = [_check_pipe(Input(*entry), path, allow_pipes) for entry in read(path)]
                yield from listed or [Input(name, TonelidError(f"{name}: lists no files"))]
            elif not path.is_dir():
                yield Input(name, path)
            elif speech and (path / "wav.scp").exists():
                yield from _list_data_directory(path, allow_pipes)
            else:
                yield from _list_directory(path, speech)
        except (TonelidError, OSError) as error:
            yield Input(name, TonelidError(str(error)))


def _check_pipe(item: Input, listing: Path, allow_pipes: bool) -> Input:
    if isinstance(item.source, Utterance) and not allow_pipes:
        try:
            check_no_shell_command(str(item.source.source))
        except TonelidError as error:
            return Input(item.name, TonelidError(f"{listing}: {item.name}: {error}"))
    return item


def _list_data_directory(directory: Path, allow_pipes: bool) -> list[Input]:
    """Audio that wav.scp does not list is counted or, if a command was refused, listed too."""
    utterances = read_data_dir(directory)
    inputs = [_check_pipe(Input(item.id, item), directory / "wav.scp", allow_pipes) for item in utterances]
    has_refusal = any(isinstance(item.source, TonelidError) for item in inputs)
    files = find_audio(directory) if has_refusal else list(find_files(directory, AUDIO_SUFFIXES))
    if not files:
        return inputs
    listed_paths: set[str] = set()
    for source in {str(item.source.source) for item in inputs if isinstance(item.source, Utterance)}:
        listed_paths.update(map(os.path.realpath, find_pipe_files(source) if is_command(source) else [source]))
    unlisted = [file for file in files if os.path.realpath(file) not in listed_paths]
    if has_refusal:
        return inputs + [Input(str(file), file) for file in unlisted]
    if unlisted:
        note(
            f"left out {len(unlisted)} audio file(s) that {directory / 'wav.scp'} does not list, such as {unlisted[0]}"
        )
    return inputs


def _list_directory(directory: Path, speech: bool) -> list[Input]:
    errors: list[Input] = []

    def add_error(subdirectory: Path, error: OSError) -> None:
        errors.append(Input(str(subdirectory), TonelidError(f"{subdirectory}: {error.strerror}")))

    try:
        files = files_in(directory, speech, add_error)
    except TonelidError:
        if not errors:
            raise
        files = []
    return [Input(str(file), file) for file in files] + errors


def files_in(folder: Path, speech: bool = True, on_error: ErrorHandler = report_skipped) -> list[Path]:
    if speech:
        files = find_audio(folder, on_error)
    else:
        from tonelid.phonetics.transcript_files import TRANSCRIPT_SUFFIXES  # slow to import

        files = list(find_files(folder, TRANSCRIPT_SUFFIXES, on_error))
    if not files:
        raise TonelidError(f"{folder}: holds no {'audio' if speech else 'transcript'} files")
    return files


def each_channel(inputs: Iterator[Input], scratch: Path, track: int | None, raw: RawFormat | None) -> Iterator[Input]:
    """A data directory says itself which channel each utterance is on."""
    for one in inputs:
        source = one.source
        if source is None:  # it will be read once for each channel
            with (source := scratch / "standard input").open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        if isinstance(source, Path):
            count = raw.channels if raw else count_channels(source, track) or 1
            yield from (Input(one.name, source, channel) for channel in range(count))
        else:
            yield one
