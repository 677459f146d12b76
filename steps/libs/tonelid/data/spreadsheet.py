"""Tables as spreadsheets and people save them, and the one dialect in which tonelid writes them.

A saved table may have any delimiter, a title above the header, and its columns in any order.
"""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tonelid.errors import TonelidError, note
from tonelid.files import read_text

Names = Mapping[str, str]  # each column's headings, without case, spaces or punctuation, and separated by spaces
Rows = dict[int, list[str]]  # by the number of their first line

_COMMENT = re.compile(r'\s*"?#(?!"?[\t,;])')  # a bare # may head a column of row numbers
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')
# Controls, line separators, bidirectional overrides, undecodable bytes, and whitespace that a reader would strip.
_UNSAFE_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|^\s|\s\Z")
_ESCAPE_SEQUENCE = re.compile(r"\\(?:[tnr]|x[0-9a-f]{2}|u[0-9a-f]{4})")
_FORMULA_START = re.compile(r"^(?='*\s*[=+@-])")
# Where a spreadsheet that expects another delimiter would start a formula.
_INNER_FORMULA_START = re.compile(r"""(?<=[,;])(?=['"\s]*[=+@-])""")
_FORMULA_GUARD = re.compile(r"""^'(?='*\s*[=+@-])|(?<=[,;])'(?=['"\s]*[=+@-])""")


class Sheet(NamedTuple):
    where: str  # the header's file and line
    delimiter: str
    header: list[str]  # empty if the table has none
    rows: Rows  # each at least as long as the header

    def places(self, names: Names) -> dict[str, int]:
        """Where each column is. Its own name wins over its other headings. Columns left over are noted."""
        places = {}
        for column, headings in names.items():
            found = [place for place, name in enumerate(self.header) if plain(name) in headings.split()]
            found = [place for place in found if plain(self.header[place]) == column] or found
            if len(found) > 1:
                both = " and ".join(repr(self.header[place]) for place in found)
                raise TonelidError(f"{self.where}: {both} could each be the {column}; call just one of them {column}")
            if found:
                places[column] = found[0]
        if unused := [name for place, name in enumerate(self.header) if name and place not in places.values()]:
            note(f"{self.where}: not using the columns {', '.join(map(repr, unused))}")
        return places


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def escape_unsafe(text: str) -> str:
    """Return `text` with backslash escapes for what would move a terminal's cursor, break a row or be stripped."""
    if not text.isascii():  # in an ASCII locale, a UTF-8 file name arrives as undecodable bytes
        with suppress(UnicodeEncodeError):
            text = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return _UNSAFE_CHARACTER.sub(lambda match: r"\x20" if match[0] == " " else ascii(match[0])[1:-1], text)


def escape_cell(text: str) -> str:
    """Return `text` as one line that a spreadsheet will not run as a formula."""
    return _FORMULA_START.sub("'", escape_unsafe(text))


def unescape_cell(cell: str) -> str:
    """Return the text that `format_row` wrote as `cell`."""
    text = _FORMULA_GUARD.sub("", cell)
    return _ESCAPE_SEQUENCE.sub(lambda match: match[0].encode().decode("unicode_escape"), text)


def format_row(texts: Iterable[str], delimiter: str) -> str:
    """Return a row without its line ending, in which each of `texts` stays text whatever delimiter a reader expects."""
    cells = []
    for index, text in enumerate(texts):
        cell = escape_cell(text)
        if index:  # under another delimiter, only the first cell's quotes count
            cell = _INNER_FORMULA_START.sub("'", cell)
        needs_quotes = delimiter in cell or '"' in cell or _INNER_FORMULA_START.search(cell)
        cells.append(_quote_cell(cell) if needs_quotes else cell)
    return delimiter.join(cells)


def find_sheet(path: Path, lines: list[str], needed: Sequence[str], delimiters: str = "\t;,|") -> Sheet | None:
    """The table under the first line that has one of each of the needed headings, which also shows the delimiter."""
    for number, line in enumerate(lines, start=1):
        for delimiter in delimiters:
            header = _split(line, delimiter)
            found = set(map(plain, header)) - {""}
            if delimiter == " " and len(line.split()) > 2:  # a sentence, not a header
                continue
            if len(found) > 1 and all(found.intersection(headings.split()) for headings in needed):
                return Sheet(f"{path}:{number}", delimiter, header, _rows(path, lines, number, delimiter, header))
    return None


def single_column(path: Path, lines: list[str]) -> Sheet:
    """A table under its first line, which has no delimiter for `find_sheet` to find."""
    header = _split(lines[0], ",")
    return Sheet(f"{path}:1", ",", header, _rows(path, lines, 1, ",", header))


def read_typed_sheet(path: Path, needed: Sequence[str]) -> Sheet:
    """A table that may also be typed in an editor: with comments, with a space for a tab, or without its header."""
    lines = ["" if _COMMENT.match(line) else line for line in read_text(path).split("\n")]
    sheet = find_sheet(path, lines, needed) or find_sheet(path, lines, needed, " ")
    rows = sheet.rows if sheet else {number: [line] for number, line in enumerate(lines, 1) if line.strip('\t,;" ')}
    sheet = sheet or Sheet(f"{path}:1", "", [], {})
    for number, cells in rows.items():
        if sheet.delimiter in ("", " ") or sheet.delimiter not in lines[number - 1]:
            cells = _split_typed(lines[number - 1].strip())
            rows[number] = cells + [""] * (len(sheet.header) - len(cells))
    return sheet._replace(rows={number: cells for number, cells in rows.items() if not cells[0].startswith("#")})


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=delimiter != " "))
    return [cell.strip() for cell in cells]


def _split_typed(line: str) -> list[str]:
    """A line's first character is never its delimiter, so a comma can be a cell."""
    delimiter = re.search(r"\t", line) or re.search(r"(?<=.)[,;]", line)
    return _split(line, delimiter[0]) if delimiter else line.split(maxsplit=1)


def _rows(path: Path, lines: list[str], header_line: int, delimiter: str, header: list[str]) -> Rows:
    rows: Rows = {}
    body: Iterable[str] = (f"{line.rstrip(' ')}\n" for line in lines[header_line:])
    if delimiter == "\t" and all(line.count("\t") == len(header) - 1 for line in lines[header_line:] if line):
        body = map(_quote_bare_cells, body)  # no cell spans lines, so other quotes are text, as in Common Voice
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
    while True:
        number = header_line + reader.line_num + 1
        stray_quote = TonelidError(f'{path}:{number}: a stray quotation mark; quote the cell, and write " in it as ""')
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return rows
        except csv.Error:
            raise stray_quote from None
        # Two stray quotation marks swallow the rows between them, which shows in their delimiters.
        spanning = [cell for cell in cells if "\n" in cell and cell.count(delimiter) >= len(header) - 1]
        if not all(_is_prose(cell, delimiter) for cell in spanning):
            raise stray_quote
        if any(cells) and cells != header and not (cells[0].startswith("#") and not any(cells[1:])):
            rows[number] = cells + [""] * (len(header) - len(cells))


def _quote_bare_cells(line: str) -> str:
    if '"' not in line:
        return line
    cells = (cell.strip() for cell in line.split("\t"))
    return "\t".join(cell if _QUOTED_CELL.fullmatch(cell) else _quote_cell(cell) for cell in cells)


def _quote_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _is_prose(cell: str, delimiter: str) -> bool:
    """Prose has a space after its commas, and names no files."""
    return not re.search(rf"\w\.[A-Za-z]\w{{1,3}}\b|{re.escape(delimiter)}[^\s\d]", cell)
