"""The checksum beside each converted graph. The runtime would load damaged weights without any error."""

import zlib
from pathlib import Path

import numpy as np

from tonelid.files import write_lines

_CHUNK_WORDS = 1 << 15


def get_weights_path(graph: Path) -> Path:
    """Return the path of the external weights of `graph`."""
    return graph.with_suffix(".weights")


def get_checksum_path(graph: Path) -> Path:
    """Return the path of the checksum of `graph`, which is written last."""
    return graph.with_suffix(".checksum")


def write_checksum(graph: Path) -> None:
    """Record the contents of `graph` and its weights."""
    write_lines(get_checksum_path(graph), [_compute_checksum(graph)])


def verify_checksum(graph: Path) -> bool:
    """Return whether `graph` and its weights are as `write_checksum` found them."""
    try:
        return get_checksum_path(graph).read_bytes().strip() == _compute_checksum(graph).encode()
    except OSError:
        return False


def _compute_checksum(graph: Path) -> str:
    """Each chunk of the weights is first summed as 64-bit words, which is several times as fast as its CRC."""
    checksum = zlib.crc32(graph.read_bytes())
    words = np.zeros(_CHUNK_WORDS, "<u8")
    with get_weights_path(graph).open("rb", buffering=0) as file:
        while file.readinto(words.data):  # a last, short read leaves the previous chunk's tail, which is harmless
            checksum = zlib.crc32(words.sum().tobytes(), checksum)
        return f"{file.tell()}:{checksum}"
