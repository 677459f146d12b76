"""Finding a Whisper checkpoint's files: in a directory, in Hugging Face's cache, or by downloading them."""

import errno
import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from tonelid.errors import TonelidError, note
from tonelid.files import read_json

_DISK_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENOENT, errno.ENOSPC)
_NO_SAFETENSORS = (
    "has no model.safetensors. If it has pytorch_model.bin, which is not read, "
    "save it anew with Transformers' save_pretrained and give that folder"
)


def fetch_checkpoint(name: str, revision: str | None) -> tuple[Path, str]:
    """Return the directory of the checkpoint `name`, and its revision. With no `revision`, any cached one serves."""
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise TonelidError(f"the encoder's folder {name} does not exist")
        weights = sorted(Path(name).glob("model*.safetensors"))
        if not weights:
            raise TonelidError(f"the encoder's folder {name} {_NO_SAFETENSORS}")
        digest = hashlib.sha1(usedforsecurity=False)
        for path in weights:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return Path(name), digest.hexdigest()
    for candidate in [revision] if revision else [None, *_list_cached_revisions(name)]:
        with suppress(OSError, ValueError):
            return _download_files(name, candidate, cached_only=True)
    note(f"downloading {name} from Hugging Face")
    try:
        return _download_files(name, revision, cached_only=False)
    except Exception as error:  # the hub's client raises those of whichever HTTP library it is built on
        raise TonelidError(f"the encoder {name} {_describe_download_error(error, revision)}") from None


@cache
def verify_download(directory: Path) -> None:
    """Raise TonelidError if weights in `directory` do not match the SHA-256 that Hugging Face's cache names them by."""
    for path in directory.glob("model*.safetensors"):
        blob = path.resolve()
        if blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name):
            with blob.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != blob.name:
                    raise TonelidError(f"the download {blob} is damaged; delete it to have it downloaded again")


def _list_cached_revisions(name: str) -> list[str]:
    """Return the cached commits, the newest first. A download by commit leaves no ref to find it by."""
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]), "snapshots")
    try:
        return [path.name for path in sorted(snapshots.iterdir(), key=os.path.getmtime, reverse=True)]
    except OSError:
        return []


def _describe_download_error(error: Exception, revision: str | None) -> str:
    from huggingface_hub import constants, errors

    cause = error.__cause__ or error  # the client wraps HTTP errors in one that blames the network
    reason = str(cause).strip().partition("\n")[0]
    status = getattr(getattr(cause, "response", None), "status_code", None)
    is_for_inference = revision is not None  # only a packed model pins one
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return (
            f"cannot be saved in {constants.HF_HUB_CACHE}: {error.strerror}. "
            "Make that directory writable, or set HF_HUB_CACHE to another"
        )
    match error:
        case errors.GatedRepoError():
            return "is gated: accept its terms on Hugging Face, and set HF_TOKEN to a token of that account"
        case errors.RepositoryNotFoundError() | errors.HFValidationError() if not (is_for_inference and status == 401):
            return "is not on Hugging Face: check its name, or set HF_TOKEN if it is private"
        case errors.RevisionNotFoundError():
            return f"no longer has revision {revision}, which the model was trained with"
        case errors.EntryNotFoundError() if not isinstance(error, errors.LocalEntryNotFoundError):
            return (
                "has no config.json, so is not a Whisper checkpoint"
                if "/config.json" in str(error)
                else _NO_SAFETENSORS
            )
    problem = f"is not in the cache, {constants.HF_HUB_CACHE}, and cannot be downloaded"
    if status in (401, 403):
        remedy = "correct or unset HF_TOKEN" if os.environ.get("HF_TOKEN") else "set HF_TOKEN if it is private"
        return f"{problem}: {constants.ENDPOINT} refused access with HTTP {status}. Check any proxy, and {remedy}"
    if constants.HF_HUB_OFFLINE:
        advice = f"{problem}, because HF_HUB_OFFLINE is set. Unset it once"
    else:
        advice = f"{problem} from {constants.ENDPOINT} ({reason}). Check the network"
    advice += ", or copy that cache from a machine that has it"
    return advice if is_for_inference else f"{advice}; or train with --encoder none, which needs no download"


def _download_files(name: str, revision: str | None, cached_only: bool) -> tuple[Path, str]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    # Say nothing of the user or the machine: a saved login would name them even for a public file.
    token, headers = os.environ.get("HF_TOKEN") or False, {"user-agent": "tonelid"}

    def get(file: str) -> Path:
        return Path(
            hf_hub_download(name, file, revision=revision, local_files_only=cached_only, token=token, headers=headers)
        )

    folder = get("config.json").parent
    try:
        get("model.safetensors")
    except EntryNotFoundError as error:
        if isinstance(error, LocalEntryNotFoundError) and not cached_only:
            raise  # the network failed, and the file may well be there
        for shard in sorted(set(read_json(get("model.safetensors.index.json"))["weight_map"].values())):
            get(shard)
    return folder, folder.name
