"""The directory of `tonelid evaluate`: whether it may be written, and the settings that read the data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tonelid.conf import read_confs
from tonelid.errors import TonelidError
from tonelid.experiment.locks import locked
from tonelid.experiment.report_files import TESTED_NAME, last_report, report_files
from tonelid.experiment.work import Work
from tonelid.files import write_json, write_lines
from tonelid.ledger import ANY, LEDGER_NAME, Ledger, files_in, rewriting
from tonelid.model.storage import read_manifest
from tonelid.phonetics.alphabets import NO_SOUND
from tonelid.recipe_files import preparer_scripts
from tonelid.settings import MOST_HOURS

_MARK = ".tonelid-evaluate"


def preparers() -> dict[str, Path]:
    return {name: path for name, path in preparer_scripts().items() if name != "demo"}


def is_recipe_set(data: Path) -> bool:
    """Whether stage 0 wrote this data directory."""
    return (data.resolve().parent / Work(data).task_file.name).exists()


@contextmanager
def open_evaluation(output: Path, model: Path, data: Path, corpus: str | None, device: str) -> Iterator[Work]:
    """Nothing is written until the arguments have been checked."""
    manifest = read_manifest(model)
    if not data.exists():
        raise TonelidError(f"{data} does not exist")
    corpus = corpus or _corpus_by_look(data, manifest["input"])
    if corpus not in preparers():
        raise TonelidError(f"--corpus {corpus} must be one of: {', '.join(preparers())}")
    work, data = Work(output.resolve(), output.resolve(), model.resolve()), data.absolute()
    _check_output(work, data.resolve())
    work.root.mkdir(parents=True, exist_ok=True)
    with locked(work, work.root / _MARK), _afresh(work):
        texts = read_confs(None, {"corpus": corpus}) | dict.fromkeys(("targets", "non_targets", "unseen"), "")
        texts |= {"corpus": corpus, "corpus_dir": str(data), "input": manifest["input"], "device": device}
        texts["max_hours"] = str(MOST_HOURS)  # all of the corpus is tested on
        if corpus in ("folder", "manifest"):  # so that annotation files can name them; with no targets, all is used
            texts["non_targets"] = " ".join(manifest["names"])
        if manifest["input"] == "transcripts":
            texts |= _transcript_settings(work, manifest)
        if is_recipe_set(data):
            texts["alphabet"] = "ipa"  # the recipe's own sets are, whatever the corpus was in
        command = ["tonelid", "evaluate", "--model", work.model, "--output", work.root, "--corpus", corpus, data]
        record = {"model": str(work.model), "command": list(map(str, command)), "config": None}
        write_json(work.settings_file, {**record, "options": {}, "settings": texts})
        yield work


@contextmanager
def _afresh(work: Work) -> Iterator[None]:
    ledger, folders = Ledger(work.root, work.root / LEDGER_NAME), [work.data, work.scores]
    made = [*folders, work.settings_file, work.alphabet]
    ledger.adopt(lambda: dict.fromkeys([*_written_last_time(work, made), *last_report(work.root)], ANY))
    ledger.seal([], claimed=work.measured.glob("*-" + "[0-9]" * 5))  # the workers write these, and keep no journal
    with rewriting(ledger, [*made, *report_files(work.root)]):
        ledger.clear(folders)
        yield
        ledger.seal([], claimed=[work.prepared])


def _written_last_time(work: Work, paths: list[Path]) -> list[Path]:
    """Without a ledger, time tells: an evaluation writes its settings first and the report's record last."""
    if not work.settings_file.exists():
        return []
    ends = [path for path in (work.settings_file, work.root / TESTED_NAME, work.task_file) if path.exists()]
    first, last = work.settings_file.stat().st_mtime, max(path.stat().st_mtime for path in ends)
    return [path for path in files_in(paths) if first <= path.lstat().st_mtime <= last or path.parent == work.root]


def _corpus_by_look(data: Path, kind: str) -> str:
    if data.is_file():
        return "manifest"
    if any((data / part / name).is_file() for part in (".", "train") for name in ("wav.scp", "utt2lang")):
        return "kaldi"
    return "folder" if kind == "speech" else "transcripts"


def _check_output(work: Work, data: Path) -> None:
    for what, path in (("model", work.model), ("data", data)):
        if path.is_relative_to(work.root) or work.root.is_relative_to(path):
            raise TonelidError(f"{work.root} and the {what} in {path} overlap; give another --output")
    if work.root.exists() and not (work.root / _MARK).is_file() and (work.root.is_file() or any(work.root.iterdir())):
        raise TonelidError(f"{work.root} exists and was not made by tonelid evaluate; give another --output")


def _transcript_settings(work: Work, manifest: Mapping[str, Any]) -> dict[str, str]:
    """Files are read as the training files were."""
    reading = manifest["reading"]
    texts = {name: str(reading[name]) for name in ("alphabet", "tiers", "phones_per_second")}
    if reading["spelling"]:
        rows = (f"{letters}\t{ipa or NO_SOUND}" for letters, ipa in reading["spelling"].items())
        write_lines(work.alphabet, ["letters\tipa", *rows])
        texts["alphabet"] = str(work.alphabet)
    return texts | {"max_pause": str(manifest["max_pause"])}
