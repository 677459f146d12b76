"""model.json, which versions a packed model and vouches for its other files."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tonelid.errors import TonelidError
from tonelid.files import make_temporary_path, naming_full_disk, read_json, write_json
from tonelid.ledger import files_in, is_clutter, refuse
from tonelid.recipe_files import READY_MODELS

FORMAT = 2
FRONTEND_FOLDER, HMM_FOLDER = "frontend", "hmm"
_NAME = "model.json"


def find_model(name: str | os.PathLike[str]) -> Path:
    """A model in a directory of that name wins over a ready model."""
    ready = READY_MODELS / os.fspath(name)
    return (
        ready
        if not Path(name, _NAME).is_file() and (ready / _NAME).is_file() and ready.name == str(name)
        else Path(name)
    ).absolute()


def write_manifest(folder: Path, description: dict[str, Any]) -> None:
    """Call this last: it lists the files that are there."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / _NAME)
    checksums = {path.relative_to(folder).as_posix(): zlib.crc32(path.read_bytes()) for path in files}
    manifest = description | {"format": FORMAT} | {"files": checksums}
    write_json(folder / _NAME, manifest | {"checksum": _checksum(manifest)})


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / _NAME
    if not path.is_file():
        pretrained = sorted(model.parent.name for model in READY_MODELS.glob(f"*/{_NAME}"))
        raise TonelidError(
            f"{folder} is not a packed model: it has no {_NAME}. Give a pretrained model ({', '.join(pretrained)}) "
            "or a trained one, which the recipe writes to exp/model"
        )
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
        raise TonelidError(f"{path} is damaged: it names no format")
    if manifest["format"] > FORMAT:
        raise TonelidError(
            f"{folder} has model format {manifest['format']}, and this tonelid reads up to {FORMAT}; upgrade tonelid"
        )
    if manifest.get("checksum") != _checksum(manifest):
        raise TonelidError(f"{path} is damaged or has been edited: it does not match its checksum")
    for name, checksum in manifest["files"].items():
        if not (folder / name).is_file() or zlib.crc32((folder / name).read_bytes()) != checksum:
            raise TonelidError(f"the model is damaged: {folder / name} is missing or has changed")
    return migrated(manifest)


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """In today's format. Only the manifest changes, and only in memory."""
    if manifest["format"] == 1 and manifest["input"] == "speech":
        cleaning = manifest.pop("cleaning")
        streams = {"embedding": {}, "prosody": cleaning, "phonotactic": manifest.pop("ngrams")}
        manifest["streams"] = streams | ({"pitch": cleaning} if "pitch.npz" in manifest["files"] else {})
        manifest["frontend"] = HMM_FOLDER
    return manifest


def _checksum(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest | {"checksum": None}).encode())


def _previous(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.previous")


def check_replaceable(folder: Path) -> None:
    """Stop if the model, or the one before it, holds a file that its model.json does not list."""
    for model in (folder, _previous(folder)) if folder.exists() else ():
        own = set()
        with suppress(TonelidError, KeyError, TypeError):  # without a list, nothing is known to be the model's
            own = {model / name for name in (_NAME, *read_json(model / _NAME)["files"])}
        refuse([path for path in files_in([model]) if path not in own and not is_clutter(path)])


def check_absent(directory: Path) -> None:
    """Raise TonelidError if the name `directory` is taken."""
    if os.path.lexists(directory):
        raise TonelidError(f"{directory} exists already; give a new directory")


@contextmanager
def create_model_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory that becomes `directory` if the block succeeds and nothing took that name meanwhile."""
    draft = make_temporary_path(directory)
    draft.mkdir(parents=True)
    try:
        with naming_full_disk(directory):
            yield draft
        try:
            draft.rename(directory)  # atomic, and fails unless `directory` is absent or empty
        except OSError:
            check_absent(directory)
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `folder` if the block succeeds. The last model is kept beside it."""
    previous = _previous(folder)
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        with naming_full_disk(folder):
            yield draft
        if not folder.exists():
            draft.rename(folder)
            return
        check_replaceable(folder)
        if previous.exists():  # renamed first, since half a model would no longer list its files
            shutil.rmtree(previous.rename(draft / ".previous"))
        try:  # only a kill between these two leaves no `folder`, and then `previous` is whole
            folder.rename(previous)
            draft.rename(folder)
        finally:
            if not folder.exists():
                previous.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
