"""Writing ARPA files. A run writes thousands, so the lines are laid out as byte matrices, not one by one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Floats
from tonelid.errors import TonelidError
from tonelid.ngram.estimate import BackoffModel

_Column = NDArray[np.bytes_]

_RESERVED = ("<unk>", "<s>", "</s>")  # KenLM wants them listed; they get no probability
_WHOLE_PARTS = np.array([b"%s%d." % (sign, whole) for sign in (b"", b"-") for whole in range(100)])
_DIGITS = np.array([b"%03d" % number for number in range(1000)], dtype="S4")  # numpy copies 4 bytes faster than 3


def write_arpa(path: Path, model: BackoffModel, vocabulary: Sequence[str]) -> None:
    """Write `path` directly: its folder must exist, and the caller marks the work as finished."""
    _check(vocabulary, model.counts.vocabulary_size)
    symbols = np.array([symbol.encode() for symbol in vocabulary])
    sizes, sections = [], []
    for index, ngrams in enumerate(model.counts.ngrams):
        columns = _log10_columns(model.probabilities[index])
        for age in range(index, -1, -1):
            columns += [b"\t" if age == index else b" ", symbols[ngrams.codes // len(symbols) ** age % len(symbols)]]
        if index < len(model.backoffs):
            columns += [b"\t", *_log10_columns(model.backoffs[index])]
        sizes.append(len(ngrams.codes))
        sections.append(_join([*columns, b"\n"], sizes[-1]))
    sizes[0] += len(_RESERVED)
    sections[0] = "".join(f"-99\t{symbol}\n" for symbol in _RESERVED).encode() + sections[0]
    if len(sections) == 1:  # KenLM refuses a file of unigrams alone
        sizes.append(0)
        sections.append(b"")

    header = b"".join(b"ngram %d=%d\n" % entry for entry in enumerate(sizes, start=1))
    body = b"".join(b"\n\\%d-grams:\n%s" % entry for entry in enumerate(sections, start=1))
    path.write_bytes(b"\\data\\\n" + header + body + b"\n\\end\\\n")


def _check(vocabulary: Sequence[str], size: int) -> None:
    if not len(vocabulary) == len(set(vocabulary)) == size:
        raise ValueError(f"the model needs a vocabulary of {size} distinct symbols")
    for symbol in vocabulary:
        if symbol in _RESERVED or symbol.split() != [symbol]:
            raise TonelidError(f"'{symbol}' cannot be a symbol of an ARPA model; rename it")


def _log10_columns(values: Floats) -> list[_Column | bytes]:
    """The logarithms to six decimals, in three pieces."""
    millionths = np.rint(1e6 * np.log10(values)).astype(np.int32)
    thousandths, last = np.divmod(np.abs(millionths), 1000)
    whole, first = np.divmod(thousandths, 1000)
    return [_WHOLE_PARTS[whole + 100 * (millionths < 0)], _DIGITS[first], _DIGITS[last]]


def _join(columns: Sequence[_Column | bytes], rows: int) -> bytes:
    """Put the columns side by side, and drop the zero bytes that pad their shorter entries."""
    table = np.empty(rows, [(f"f{index}", np.asarray(column).dtype) for index, column in enumerate(columns)])
    for index, column in enumerate(columns):
        table[f"f{index}"] = column
    return table.tobytes().translate(None, b"\0")
