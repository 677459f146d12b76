"""How a preparer labels its locales and hands over its work."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tonelid.audio.recording import ulaw_shorten_channels
from tonelid.data.datadir import Utterance, file_source, write_data_dir
from tonelid.data.languages import iso_code
from tonelid.data.pipes import format_sphere_pipe
from tonelid.data.spreadsheet import plain
from tonelid.errors import TonelidError, note
from tonelid.files import numbered_lines, read_text, write_lines
from tonelid.settings import Settings

SPLITS = ("train", "dev", "test")
REMARKS_NAME = "notes"

Parts = Mapping[str, Sequence[Utterance]]  # by train, dev, test, and all for what the recipe is to split


def remark(out_dir: Path, message: str) -> None:
    """Tell the user now, and again in the report."""
    note(message)
    write_lines(out_dir / REMARKS_NAME, [*read_remarks(out_dir), message])


def read_remarks(out_dir: Path) -> list[str]:
    return [line for _, line in numbered_lines(out_dir / REMARKS_NAME)] if (out_dir / REMARKS_NAME).exists() else []


def in_corpus(corpus: str, one: Utterance) -> Utterance:
    """With the name of its corpus, which also goes before its ids."""
    ids = {name: f"{corpus}.{getattr(one, name)}" for name in ("id", "recording", "speaker")}
    return replace(one, corpus=corpus, **ids)  # type: ignore[arg-type]


def parts_in(out_dir: Path) -> list[Path]:
    return [out_dir / name for name in ("all", *SPLITS) if (out_dir / name).is_dir()]


def write_parts(out_dir: Path, parts: Parts) -> None:
    """A dev set that lacks a training language cannot calibrate, so it joins the training set."""
    parts = dict(parts)
    if not _languages(parts, "train") | _languages(parts, "all") <= _languages(parts, "dev"):
        if parts.get("dev"):
            remark(out_dir, "The dev set lacks a training language, so it joins the training set.")
        parts["train"] = [*parts.get("train", ()), *parts.pop("dev", ())]
    for name, utterances in parts.items():
        if utterances:
            write_data_dir(out_dir / name, utterances)


def write_release(corpus_dir: Path, out_dir: Path, parts: Parts, layout: str) -> None:
    """Write a published corpus. A language keeps its published split if both train and test are there."""
    if not any(parts.values()):
        raise TonelidError(f"{corpus_dir}: no audio in the languages asked for; expected {layout}")
    whole = _languages(parts, "train") & _languages(parts, "test")
    kept: dict[str, list[Utterance]] = {}
    for name, utterances in parts.items():
        for utterance in utterances:
            kept.setdefault(name if utterance.language in whole else "all", []).append(utterance)
    write_parts(out_dir, kept)


def _languages(parts: Parts, name: str) -> set[str | None]:
    return {utterance.language for utterance in parts.get(name, ())}


def wav_scp_value(path: Path) -> str:
    """The file's absolute path or, if it needs unpacking, a pipe."""
    source = file_source(path)
    if not ulaw_shorten_channels(path):
        return source
    if not shutil.which("sph2pipe"):
        raise TonelidError(f"{path}: this SPHERE file is µ-law compressed with shorten; put the LDC's sph2pipe on PATH")
    return format_sphere_pipe(source)


def write_backgrounds(out_dir: Path, files: Iterable[Path]) -> None:
    """Sounds and music for the setting degraded_share to mix in."""
    write_lines(out_dir / "backgrounds", map(file_source, files))


def read_backgrounds(out_dir: Path) -> list[str]:
    return read_text(out_dir / "backgrounds").splitlines() if (out_dir / "backgrounds").exists() else []


def label_locales(locales: Iterable[str], settings: Settings) -> tuple[dict[str, str], list[str]]:
    """The label of each locale in use, and a remark for each merger. A locale that has a role keeps its own name."""
    named = {plain(label): label for label in settings.targets + settings.non_targets + settings.unseen}
    groups = defaultdict(list)
    for locale in locales:
        if settings.uses(label := named.get(plain(locale)) or iso_code(locale)):
            groups[label].append(locale)
    remarks = [
        f"The locales {' and '.join(group)} are merged as {label}. To keep them apart, name them in --targets."
        for label, group in groups.items()
        if len(group) > 1
    ]
    return {locale: label for label, group in groups.items() for locale in group}, remarks
