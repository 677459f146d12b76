"""What a file's container is, and where it says that it ends. Decoders stop there, even in joined files."""

import io
import re
import struct
from collections.abc import Iterator
from typing import IO, Any

# How each uncompressed container starts, and where it states its size in bytes.
UNCOMPRESSED = {
    b"RIFF": "<4xI", b"RIFX": ">4xI", b"RF64": "<20xQ", b"riff": "<16xQ", b"FORM": ">4xI", b".snd": ">8xI",
}  # fmt: skip
_OPENINGS = {b"OggS": re.compile(rb"OggS\0\x02\0{8}"), b"fLaC": re.compile(rb"fLaC[\0\x80]\0\0\x22")}
_OPENING_BYTES = 512  # the streams of one Ogg file each open within this of the last
_SEARCH_BYTES = 1 << 16
_OGG_PAGE_HEADER = 27
# FFmpeg would find the MP3 frames of every member of these, and decode them as one stream.
_ARCHIVE_SIGNATURE = re.compile(
    rb".{257}ustar|PK\x03\x04|\x1f\x8b\x08|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|\x28\xb5\x2f\xfd|!<arch>|07070[127]"
    rb"|PAR1|ARROW1|\xff{4}..\0\0|SQLite format|\x89HDF|\x80[\x04\x05]\x95",
    re.DOTALL,
)
# An ID3 tag, or the sync word of MPEG audio and ADTS, AC-3, DTS or LOAS.
_STREAM_START = re.compile(rb"\0*(ID3|\xff[\xe0-\xff]|\x0b\x77|\x7f\xfe\x80\x01|\x56[\xe0-\xff])")


class FilePart(io.RawIOBase):
    """Part of a file. It has no name to mislead a decoder, and a wild seek only leads past its end."""

    def __init__(self, file: IO[bytes], start: int, end: int) -> None:
        self._file, self._start, self._place, self.size = file, start, 0, end - start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max(offset + (0, self._place, self.size)[whence], 0)
        return self._place

    def readinto(self, buffer: Any) -> int:
        data = self.at(self._place, len(buffer))
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)

    def at(self, place: int, count: int) -> bytes:
        if place >= self.size:
            return b""
        self._file.seek(self._start + place)
        return self._file.read(min(count, self.size - place))


def is_archive(head: bytes) -> bool:
    """Return whether the file that starts with `head` is an archive or a data set's shard."""
    return bool(_ARCHIVE_SIGNATURE.match(head))


def starts_with_frame(head: bytes) -> bool:
    """Return whether `head` starts as an elementary stream does, such as MP3 or ADTS."""
    return bool(_STREAM_START.match(head))


def joined_parts(file: IO[bytes]) -> Iterator[FilePart]:
    """The files that were joined into this one, which are mostly just itself."""
    start, end = file.tell(), file.seek(0, io.SEEK_END)
    while start < end:
        size = _first_size(FilePart(file, start, end))
        yield FilePart(file, start, start + size)
        start += size


def stated_size(file: FilePart) -> int:
    """Of an uncompressed file, in bytes."""
    head = file.at(0, 32).ljust(32)
    size: int = struct.unpack_from(UNCOMPRESSED[head[:4]], head)[0] + 8
    return size + size % 2


def ends_within_a_page(file: FilePart) -> bool:
    """Ogg states no length, so this is the only sign that a file was cut short."""
    tail = file.at(max(file.size - _SEARCH_BYTES, 0), _SEARCH_BYTES)
    page = tail[tail.rfind(b"OggS\0") :]
    segments = page[_OGG_PAGE_HEADER - 1] if len(page) >= _OGG_PAGE_HEADER else 0
    return len(page) < _OGG_PAGE_HEADER + segments + sum(page[_OGG_PAGE_HEADER:][:segments])


def _first_size(file: FilePart) -> int:
    head = file.at(0, 8)
    if head[:4] in UNCOMPRESSED and file.at(size := stated_size(file), 4) == head[:4]:
        return size
    if opening := _OPENINGS.get(head[:4]):
        last = 0
        for place in range(0, file.size, _SEARCH_BYTES):
            for match in opening.finditer(file.at(place, _SEARCH_BYTES + 16)):
                if place + match.start() > last + _OPENING_BYTES:
                    return place + match.start()
                last = place + match.start()
    if head[4:] == b"ftyp":  # MP4 is a row of boxes, each starting with its size and kind
        place = 0
        while (size := int.from_bytes(head[:4])) >= len(head) and (head := file.at(place := place + size, 8)):
            if head[4:] == b"ftyp":
                return place
    return file.size
