"""Checksums by which an annotation file that tonelid wrote, and nobody edited, is told from a label.

ELAN has header properties for this. TextGrid and RTTM have no metadata that their other readers accept, so there the
checksum occupies insignificant decimals of a number: the grid's end time, and each line's confidence.
"""

import math
import zlib
from collections.abc import Iterable

from tonelid.data.annotations.labels import Label

ELAN_AUTHOR = "tonelid"
ELAN_PROPERTY = "tonelid-checksum"

_DIGITS = 5
_TIME_DECIMALS = 5  # finer than a sample
_CONFIDENCE_DECIMALS = 3


def compute_checksum(labels: Iterable[Label], previous: str = "") -> str:
    """Return decimal digits that depend on `previous`, and on the texts and millisecond times of `labels`."""
    rows = sorted((round(1000 * start), round(1000 * end), text) for start, end, text in labels if text)
    return f"{zlib.crc32(ascii([previous, rows]).encode()) % 10**_DIGITS:0{_DIGITS}}"


def embed_in_time(seconds: float, checksum: str) -> float:
    """Return `seconds`, rounded up, with `checksum` as its last decimals."""
    scale = 10**_TIME_DECIMALS
    return float(f"{math.ceil(seconds * scale) / scale:.{_TIME_DECIMALS}f}{checksum}")


def extract_from_time(seconds: float) -> str:
    """Return the digits in which `embed_in_time` puts a checksum."""
    return f"{seconds:.{_TIME_DECIMALS + _DIGITS}f}"[-_DIGITS:]


def embed_in_confidence(probability: float, checksum: str) -> str:
    """Return `probability`, truncated to three decimals and below 1, with `checksum` as its last decimals."""
    scale = 10**_CONFIDENCE_DECIMALS
    return f"0.{min(int(probability * scale), scale - 1):0{_CONFIDENCE_DECIMALS}}{checksum}"


def extract_from_confidence(confidence: str) -> str:
    """Return the digits in which `embed_in_confidence` puts a checksum. Editors may drop trailing zeros."""
    return confidence.partition(".")[2][_CONFIDENCE_DECIMALS:].ljust(_DIGITS, "0")
