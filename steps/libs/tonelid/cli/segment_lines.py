"""The formats of `tonelid segment` that have a line for each span."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from tonelid.data.annotations.labels import Label
from tonelid.data.annotations.provenance import compute_checksum, embed_in_confidence
from tonelid.data.spreadsheet import escape_unsafe
from tonelid.model.timeline import Segment
from tonelid.timelines.channel import span_id

_HEADER = ("start", "end", "language", "probability")
_WIDEST = ("86400.00", "86400.00", "", "")  # for rows that cannot be measured beforehand


class LinePrinter:
    """Prints the timelines of `files`. If there are `several`, files or channels, each line says whose it is."""

    def __init__(self, form: str, output: TextIO, files: Sequence[str], several: bool) -> None:
        self._form, self._output, self._several = form, output, several
        self._file_width = max(len(escape_unsafe(name)) for name in ("file", *files))
        self._has_header = False

    def print(self, segments: Iterable[Segment], file: str, recording: str, channel: int | None) -> None:
        """Each line is out before the next segment is asked for."""
        if self._form == "table":
            lines = self._table(segments, file, channel)
        elif self._form == "rttm":
            lines = _format_rttm(segments, recording, channel)
        else:
            lines = (self._line(one, file, recording, channel) for one in segments)
        for line in lines:
            print(line, file=self._output, flush=True)

    def _line(self, one: Segment, file: str, recording: str, channel: int | None) -> str:
        shown = channel if self._several else one.channel
        if self._form == "segments":
            line = f"{span_id(recording, shown, one)}-{one.language} {recording} {one.start:.2f} {one.end:.2f}"
            return line if shown is None else f"{line} {shown}"
        return json.dumps({"file": file} | ({} if shown is None else {"channel": shown}) | one.to_record())

    def _table(self, segments: Iterable[Segment], file: str, channel: int | None) -> Iterator[str]:
        is_complete = isinstance(segments, Sequence)
        several = self._several or (is_complete and any(segment.channel is not None for segment in segments))
        measured = map(_cells, segments) if is_complete and not several else [_WIDEST]
        widths = [max(map(len, column)) for column in zip(_HEADER, *measured, strict=True)]

        def line(file: str, channel: str, cells: Sequence[str]) -> str:
            whose = [file.ljust(self._file_width), channel.ljust(len("channel"))] if several else []
            return "  ".join([*whose, *map(str.ljust, cells, widths)]).rstrip()

        if not self._has_header:
            self._has_header = True
            yield line("file", "channel", _HEADER)
        for one in segments:
            number = one.channel if channel is None else channel
            yield line(escape_unsafe(file), "all" if number is None else str(number), _cells(one))


def _format_rttm(segments: Iterable[Segment], recording: str, channel: int | None) -> Iterator[str]:
    checksums: dict[int, str] = {}
    for segment in segments:
        number = (channel or segment.channel or 0) + 1
        start = round(segment.start, 2)
        duration = round(segment.end - segment.start, 2)
        checksums[number] = compute_checksum([Label(start, duration, segment.language)], checksums.get(number, ""))
        confidence = embed_in_confidence(segment.probability, checksums[number])
        yield f"SPEAKER {recording} {number} {start:.2f} {duration:.2f} <NA> <NA> {segment.language} {confidence} <NA>"


def _cells(one: Segment) -> tuple[str, ...]:
    return f"{one.start:.2f}", f"{one.end:.2f}", one.language, f"{one.probability:.1%}"
