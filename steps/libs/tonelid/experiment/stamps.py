"""What each stage made and under which settings, so that none builds on stale or half-written work."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tonelid.conf import first_stages
from tonelid.errors import TonelidError
from tonelid.experiment.work import Work
from tonelid.files import UNFINISHED, read_json, write_json
from tonelid.ledger import Ledger
from tonelid.model.storage import check_replaceable
from tonelid.recipe_files import class_table, recipe_root
from tonelid.settings import FULL, split_words

LAST_STAGE = 8
DONE = ".done"  # in a stage's folder: a mark for each finished unit of work

_LAUNCHERS_OWN = {"log", "q"}  # Kaldi's cluster launchers keep their scripts in q
_MODEL_STAGE = 6  # a model lists its own files
_REPLACED_WHOLE = (_MODEL_STAGE, 8)  # their last good outputs stay until new ones are ready


def ledger(work: Work) -> Ledger:
    return Ledger(work.root, work.stamps / "written")


def check_outputs(work: Work, stages: range) -> None:
    """Stop if a file that no run wrote is where these stages write."""
    ledger(work).adopt(lambda: _stamped_sizes(work))
    ledger(work).check(path for stage in stages if stage != _MODEL_STAGE for path in work.outputs(stage))
    if _MODEL_STAGE in stages:
        check_replaceable(work.model)


def _stamped_sizes(work: Work) -> dict[Path, str]:
    stamps = (_read_stamp(work, stage) for stage in range(LAST_STAGE + 1))
    return {work.root / name: str(size) for stamp in stamps for name, size in stamp.get("files", {}).items()}


def check_inputs(work: Work, stage: int, texts: Mapping[str, str] | None) -> str:
    """Stop unless every earlier stage is finished, whole and made under any settings given. Returns their identity."""
    identity = ""
    for earlier in range(stage):
        stamp = _read_stamp(work, earlier)
        remedy = f"rerun from --stage {earlier}"
        if "files" not in stamp:
            raise TonelidError(f"stage {earlier} has not finished in {work.root}; {remedy}")
        for name, value in ({} if texts is None else _settings_of(earlier, texts)).items():
            if (then := stamp["settings"].get(name)) is None:
                raise TonelidError(f"stage {earlier} ran without the setting {name}; {remedy}")
            if then != value:
                change = "has been edited" if name.endswith("table") else f"is now {value!r}, not {then!r},"
                raise TonelidError(f"setting {name} {change} since stage {earlier} ran; {remedy}")
        if stamp["input"] != identity:
            raise TonelidError(f"stage {earlier} is older than what it was made from; {remedy}")
        if damaged := _damaged(work, stamp):
            raise TonelidError(f"{damaged} is missing or has changed since stage {earlier} wrote it; {remedy}")
        identity = stamp["identity"]
    return identity


def begin(work: Work, stage: int) -> None:
    """Clear the stage's outputs, unless they are finished parts of this very computation."""
    texts = work.record["settings"]
    stamp = {"input": check_inputs(work, stage, texts), "settings": _settings_of(stage, texts)}
    # Stage 5 reads none of stage 4's models, so an edit to the n-grams need not cost its time again.
    sources = stamp["input"]
    if stage == 5:
        sources = [_read_stamp(work, 3)["identity"], _settings_of(4, texts)["language_table"]]
    stamp["computation"] = _digest([sources, stamp["settings"], _code_digest()])
    check_outputs(work, range(stage, stage + 1))
    old = _read_stamp(work, stage)
    # The corpus can change unseen, so stage 0 always starts afresh.
    resumable = stage > 0 and stamp["computation"] == old.get("computation") and not _damaged(work, old)
    if not resumable and stage not in _REPLACED_WHOLE:
        write_json(_stamp_path(work, stage), {})
        ledger(work).clear(work.outputs(stage))
    _remove_unfinished(work, stage)
    write_json(_stamp_path(work, stage), stamp)


def finish(work: Work, stage: int) -> None:
    stamp = _read_stamp(work, stage)
    # A preparer may run other programs, whose files no journal has.
    ledger(work).seal(work.outputs(stage), claimed=[work.prepared] if stage == 0 else [])
    files = list(_files(work, stage))
    # Later stages follow from their settings, but stage 0 also from the corpus.
    tables = [path for path in files if stage == 0 and path.suffix != ".flac"]
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in tables]
    stamp["identity"] = _digest([stamp["input"], stamp["settings"], contents])
    stamp["files"] = {path.relative_to(work.root).as_posix(): path.stat().st_size for path in files}
    write_json(_stamp_path(work, stage), stamp)


def _remove_unfinished(work: Work, stage: int) -> None:
    """A killed run's temporary files waste room, and stage 6 would pack those in exp/lm."""
    pattern = f"{UNFINISHED}*"
    beside = [path for folder in (work.data, work.exp, work.stamps) for path in folder.glob(pattern)]
    for path in [*beside, *(path for output in work.outputs(stage) for path in output.rglob(pattern))]:
        path.unlink()


def _stamp_path(work: Work, stage: int) -> Path:
    return work.stamps / f"{stage}.json"


def _read_stamp(work: Work, stage: int) -> dict[str, Any]:
    path = _stamp_path(work, stage)
    return dict(read_json(path)) if path.exists() else {}


def _files(work: Work, stage: int) -> Iterator[Path]:
    for output in work.outputs(stage):
        for path in sorted([output, *output.rglob("*")]):
            parts = path.relative_to(output).parts
            hidden = any(part.startswith(".") for part in parts)
            if path.is_file() and not hidden and _LAUNCHERS_OWN.isdisjoint(parts[:1]):
                yield path


def _damaged(work: Work, stamp: Mapping[str, Any]) -> Path | None:
    sizes = ((work.root / name, size) for name, size in stamp.get("files", {}).items())
    return next((path for path, size in sizes if not path.is_file() or path.stat().st_size != size), None)


def _settings_of(stage: int, texts: Mapping[str, str]) -> dict[str, str]:
    """The stage's own settings. An editable table counts by its contents."""
    settings = {name: texts[name] for name, first in first_stages().items() if first == stage}
    settings |= {name: text for name, text in texts.items() if stage == 0 and name.endswith("_dir") and text}
    tables = {}
    if "language_table" in settings:
        tables["language_table"] = recipe_root() / settings["language_table"]
    if "broad_classes" in settings:
        tables["broad_classes table"] = class_table(settings["broad_classes"])
    if "class_sets" in settings:
        tables |= {f"{name} table": class_table(name) for name in split_words(settings["class_sets"]) if name != FULL}
    if "alphabet" in settings and Path(settings["alphabet"]).is_file():
        tables["alphabet table"] = Path(settings["alphabet"])
    return settings | {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in tables.items()}


def _code_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest([*(path.read_text(encoding="utf-8") for path in sources), bool(shutil.which("lmplz"))])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
