"""The forms in which a program may pass audio, reduced to a path, a binary file, or samples and their rate."""

import io
import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tonelid.errors import TonelidError

Source = str | os.PathLike[str] | IO[bytes] | bytes | Mapping[str, Any] | tuple[ArrayLike, float] | ArrayLike


class NormalizedSource(NamedTuple):
    """`content` is a Path, a binary file, or samples at `rate` Hz."""

    content: Any
    rate: Any = None


class _NamedBytes(io.BytesIO):
    def __init__(self, data: bytes | bytearray | memoryview, name: object) -> None:
        super().__init__(data)
        self.name = str(name or "stream")  # only the suffix identifies a raw format


def normalize_source(source: Any, rate: int | None = None) -> NormalizedSource:
    """Return `source` in its normal form, without reading it. `rate` applies to samples that state none."""
    if isinstance(source, str | os.PathLike):
        if "\0" in str(source):
            raise TonelidError(f"{source!r}: a path cannot contain NUL")
        return NormalizedSource(Path(source))
    if isinstance(source, io.TextIOBase):
        raise TonelidError(f"{getattr(source, 'name', 'stream')}: is open as text; open it with 'rb'")
    if hasattr(source, "read"):
        return NormalizedSource(source)
    if isinstance(source, bytes | bytearray | memoryview):
        if rate is not None:
            raise TonelidError("bytes are read as a file, and take no rate; convert raw samples with numpy.frombuffer")
        return NormalizedSource(_NamedBytes(source, None))
    if isinstance(source, Mapping):
        return _normalize_mapping(source, rate)
    if isinstance(source, tuple | list) and len(source) == 2 and _is_pair(*source):
        return NormalizedSource(source[0], source[1] or rate)
    if not hasattr(source, "__len__"):
        raise TonelidError(
            "expected a path, an open binary file, a file's bytes, samples and their rate, or a dict with array and "
            f"sampling_rate, bytes or path; got {type(source).__name__}"
        )
    return NormalizedSource(source, rate)


def is_single_source(value: object) -> bool:
    """Return whether `value`, given where a collection is expected, is itself a path, a file or a data set's row."""
    return isinstance(value, str | bytes | os.PathLike | Mapping) or hasattr(value, "read")


def copy_source(source: Any) -> NormalizedSource:
    """Return `source` with its file read or its samples copied, so that the caller may close or reuse it."""
    content, rate = normalize_source(source)
    try:
        if isinstance(content, Path):
            return NormalizedSource(content)
        if hasattr(content, "read"):
            return NormalizedSource(_NamedBytes(content.read(), getattr(content, "name", None)))
        return NormalizedSource(np.array(content), rate)
    except (OSError, ValueError, TypeError) as error:
        raise TonelidError(f"{getattr(content, 'name', 'samples')}: {error}") from None


def _is_pair(samples: object, rate: object) -> bool:
    return hasattr(samples, "__len__") and (rate is None or isinstance(rate, Real))


def _normalize_mapping(row: Mapping[str, Any], rate: int | None) -> NormalizedSource:
    """Read a value of a Hugging Face audio column."""
    if row.get("array") is not None:
        return NormalizedSource(row["array"], row.get("sampling_rate", rate))
    if isinstance(row.get("bytes"), bytes | bytearray | memoryview):
        return NormalizedSource(_NamedBytes(row["bytes"], row.get("path")))
    if isinstance(row.get("path"), str | os.PathLike):
        return normalize_source(row["path"])
    raise TonelidError(f"expected a dict with array and sampling_rate, bytes or path; got the keys {list(row)}")
