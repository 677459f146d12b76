"""The array types that cross module boundaries, and their .npz files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from tonelid.errors import TonelidError
from tonelid.files import replacing

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

_COUNT, _ENDS = "#count", "#ends"


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def load_arrays(path: Path, wanted: Callable[[str], bool] = bool) -> Arrays:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            # Models written under NumPy before 2.2 hold an option of savez as an array.
            return {name: archive[name] for name in archive if wanted(name) and name != "allow_pickle"}
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise TonelidError(f"{path} is damaged: {error}") from None


def save_fields(path: Path, instance: Any) -> None:
    """Store a dataclass of arrays and scalars."""
    save_arrays(path, {field.name: getattr(instance, field.name) for field in fields(instance)})


def load_fields(path: Path) -> dict[str, Any]:
    return {name: array if array.ndim else array.item() for name, array in load_arrays(path).items()}


def save_records(path: Path, records: Sequence[Mapping[str, NDArray[Any]]]) -> None:
    """Store records whose arrays differ in length, each field as one array. A missing field is an empty one."""
    arrays: dict[str, Any] = {_COUNT: len(records)}
    for name in dict.fromkeys(name for record in records for name in record):
        column = [record.get(name, ()) for record in records]
        arrays[name] = np.concatenate(list(filter(len, column)) or column)
        arrays[f"{name}{_ENDS}"] = np.cumsum(list(map(len, column)))
    save_arrays(path, arrays)


def load_records(path: Path, wanted: Callable[[str], bool] = bool) -> list[Arrays]:
    arrays = load_arrays(path, lambda name: name == _COUNT or wanted(name.removesuffix(_ENDS)))
    names = [name for name in arrays if f"{name}{_ENDS}" in arrays]
    columns = {name: np.split(arrays[name], arrays[f"{name}{_ENDS}"][:-1]) for name in names}
    return [{name: columns[name][row] for name in names} for row in range(arrays[_COUNT])]
