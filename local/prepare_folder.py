"""A folder per language, holding clips or a folder per speaker; and recordings whose languages are marked."""

from pathlib import Path

from tonelid.corpus import (
    Clips,
    Settings,
    TonelidError,
    Utterance,
    file_source,
    find_audio,
    language_folders,
    loose_audio,
    make_id,
    note,
    read_text,
    write_data_dir,
)


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    folders = list(language_folders(corpus_dir, ()))
    clips = Clips(settings, (language for language, _ in folders))
    found = []
    for language, folder in folders:
        if not (paths := find_audio(folder)):
            note(f"skipped {folder}: it holds no audio")
        found += read_clips(language, folder, paths)
    for path in loose_audio(corpus_dir):
        if clips.names_languages(path):
            found += read_clips(None, corpus_dir, [path])
        else:
            note(f"skipped {path}: it is not in a language's folder, and no file beside it names languages")
    utterances = [one for path, clip in found for one in clips.utterances(path, clip, clip.speaker != clip.id)]
    clips.report(out_dir)
    if not utterances:
        raise TonelidError(
            f"{corpus_dir}: no audio found; expected <language>/[<speaker>/]<clip>.wav, "
            "or recordings with their languages in a TextGrid, ELAN or RTTM file"
        )
    write_data_dir(out_dir / "all", utterances)


def read_clips(language: str | None, folder: Path, clips: list[Path]) -> list[tuple[Path, Utterance]]:
    utterances = []
    for clip in clips:
        try:
            file_source(clip)
        except TonelidError as error:
            note(f"skipped {error}")
            continue
        parts = clip.relative_to(folder).parts
        if len(parts) > 1:
            # Equal names in two languages are one speaker: if they are not, that only constrains the split.
            speaker, key = make_id(parts[0]), make_id(parts[0], folder.name, "/".join(parts[1:]))
        else:  # one part, so that it can neither equal nor sort among a speaker's ids
            speaker = key = make_id(f"{folder.name if language else ''}/{clip.name}")
        utterances.append((clip, Utterance(key, key, file_source(clip), speaker, language, text=read_transcript(clip))))
    return utterances


def read_transcript(clip: Path) -> str | None:
    path = clip.with_suffix(".txt")
    return (read_text(path).strip() or None) if path.is_file() else None
