"""A folder per language, holding transcript files or a folder per speaker."""

from pathlib import Path

from tonelid.corpus import (
    TIER_SUFFIXES,
    TRANSCRIPT_SUFFIXES,
    Settings,
    TranscriptCorpus,
    find_files,
    language_folders,
    make_reading,
    note,
    read_speakers,
)

NOT_TRANSCRIPTS = {"readme.txt", "license.txt", "licence.txt"}


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    corpus = TranscriptCorpus(make_reading(settings.alphabet, settings.tiers, settings.phones_per_second))
    anonymous = sum(read_language(corpus, *found) for found in language_folders(corpus_dir, TRANSCRIPT_SUFFIXES))
    if anonymous:
        count = len(corpus.utterances)
        corpus.remarks.append(
            f"{anonymous} of {count} transcripts name no speaker, so speakers may leak across the split"
        )
    corpus.write(corpus_dir, out_dir, f"<language>/[<speaker>/]<name> ending in {', '.join(TRANSCRIPT_SUFFIXES)}")


def read_language(corpus: TranscriptCorpus, language: str, folder: Path) -> int:
    """Add the folder's transcripts, and count those that name no speaker."""
    speakers = read_speakers(folder)
    anonymous = 0
    for path in find_transcripts(folder):
        parts = path.relative_to(folder).parts
        file = "/".join((folder.name, *parts))
        for name, speaker, labels in corpus.read(path):
            speaker = parts[0] if len(parts) > 1 else speaker or speakers.get(name) or speakers.get(path.stem)
            whole_name = f"{file}/{name}" if name else file
            recording = file if path.suffix.lower() in TIER_SUFFIXES else whole_name
            anonymous += speaker is None
            corpus.add(language, speaker or recording, whole_name, labels)
    return anonymous


def find_transcripts(folder: Path) -> list[Path]:
    """One file for each name, since aligners and corpora keep a recording's words beside its phones."""
    paths = [path for path in find_files(folder, TRANSCRIPT_SUFFIXES) if path.name.lower() not in NOT_TRANSCRIPTS]
    best: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: TRANSCRIPT_SUFFIXES.index(path.suffix.lower())):
        best.setdefault(path.with_suffix(""), path)
    if skipped := sorted(set(paths) - set(best.values())):
        kept = best[skipped[0].with_suffix("")].name
        note(f"skipped {len(skipped)} files that share another's name, such as {skipped[0]} beside {kept}")
    if not paths:
        note(f"skipped {folder}: it holds no transcripts")
    return sorted(best.values())
