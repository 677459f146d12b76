"""A Kaldi data directory, or a folder with train/, test/ and optionally dev/."""

from dataclasses import replace
from pathlib import Path

from tonelid.corpus import (
    CTM_NAME,
    Settings,
    TonelidError,
    TranscriptCorpus,
    file_source,
    is_command,
    make_reading,
    read_data_dir,
    remark,
    write_ctm,
    write_selection,
)


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    if not (corpus_dir / "train").is_dir() or (corpus_dir / "utt2lang").exists():
        parts = {"all": corpus_dir}
    elif not (corpus_dir / "test").is_dir():
        raise TonelidError(f"{corpus_dir}: has train/ but no test/; to have train/ split, give it as --corpus-dir")
    else:
        parts = {name: corpus_dir / name for name in ("train", "dev", "test") if (corpus_dir / name).is_dir()}
    labels = TranscriptCorpus(make_reading(settings.alphabet, settings.tiers, settings.phones_per_second))
    for name, source in parts.items():
        copy_data_dir(source, out_dir / name)
        if (source / CTM_NAME).exists():  # again, now in IPA
            write_ctm(out_dir / name / CTM_NAME, {one.name: one.labels for one in labels.read(source / CTM_NAME)})
    labels.faults.check(corpus_dir)
    labels.report(out_dir)


def copy_data_dir(data_dir: Path, destination: Path) -> None:
    if destination.resolve() == data_dir.resolve():
        raise TonelidError(f"{data_dir}: the recipe would overwrite this directory; choose another --work-dir")
    utterances = read_data_dir(data_dir)
    if not (data_dir / "utt2lang").exists():
        raise TonelidError(f"{data_dir / 'utt2lang'}: missing; training and testing need each utterance's language")
    if not (data_dir / "wav.scp").exists() and not (data_dir / CTM_NAME).exists():
        raise TonelidError(f"{data_dir / 'wav.scp'}: missing")
    if all(u.speaker == u.id for u in utterances):
        remark(destination.parent, f"{data_dir} names no speakers in utt2spk, so speakers may leak across the split")
    bases = [Path.cwd(), data_dir.resolve(), *data_dir.resolve().parents]
    sources = {source: locate(source, bases) for source in {u.source for u in utterances if u.source}}
    located = [replace(u, source=sources[u.source]) if u.source else u for u in utterances]
    write_selection([data_dir], destination, located)


def locate(source: str, bases: list[Path]) -> str:
    """Make a relative path absolute, from the first base that has the file."""
    if is_command(source) or source.startswith("/"):
        return source
    return file_source(next((base for base in bases if (base / source).exists()), bases[0]) / source)
