"""A report's tables, and their plain-text form."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tonelid.backend.intervals import Estimate


class Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    sounds: Sequence[str] = ()  # for the page to play: each row's MP3 in base 64, or nothing


def filled(rows: list[list[str]]) -> list[list[str]]:
    """The rows that hold some figure."""
    return [row for row in rows if set(row[1:]) != {"-"}]


def percent(estimate: Estimate | None) -> str:
    return _cell(estimate, scale=100, digits=1)


def plain(estimate: Estimate | None) -> str:
    return _cell(estimate, scale=1, digits=2)


def _cell(estimate: Estimate | None, scale: float, digits: int) -> str:
    if estimate is None or not estimate.trials:
        return "-"
    value, low, high = (f"{scale * number:.{digits}f}" for number in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}] n={estimate.trials}"


def text_lines(table: Table) -> Iterator[str]:
    yield f"== {table.title} =="
    yield from textwrap.wrap(table.caption, 110)
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        yield "  ".join([first.ljust(widths[0]), *cells])
    yield ""
