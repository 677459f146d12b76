"""`tonelid identify --output`: a file of answers that a later run resumes."""

import codecs
import json
import os
import re
import shutil
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from tonelid.cli.formats import FileFormat
from tonelid.cli.inputs import Input
from tonelid.data.datadir import Utterance
from tonelid.errors import TonelidError, note
from tonelid.files import naming_full_disk, read_json, replacing, write_json
from tonelid.model.records import Record
from tonelid.output_index import MISSING_VERSION, IndexEntry, InputIdentity, OutputIndex, make_row_key

DurationCheck = Callable[[Input, float], bool]  # whether an input can be the one whose row has that duration

_NUMERIC_FIELD = re.compile(r"channel|duration|speech_seconds|probability(_\d+)?")
_BOM = codecs.BOM_UTF8.decode()


@dataclass(slots=True)
class _Row:
    line_number: int
    key: str  # its file and channel
    fingerprint: str
    has_error: bool
    duration: float | None
    entry: IndexEntry | None  # None if a user typed the row, or format 2 wrote it
    is_claimed: bool = False


class AnswerFile:
    """The rows say what is done, and an index beside them says which input each one belongs to.

    Rows are appended, so a kill leaves at most a torn last line. A user may edit, reorder or delete them.
    """

    def __init__(self, path: Path, form: FileFormat, inputs: Sequence[Input], check_duration: DurationCheck) -> None:
        self._path = path
        self._form = form
        self._index = OutputIndex.open_for_rows(path)
        self._last_line = ""  # if it has no line ending
        self._line_count = 0
        self._has_bom = False
        rows, is_torn = self._read_rows()
        pending = self._claim_rows(rows, inputs, check_duration)
        stale_line_numbers = self._find_stale_lines(rows, pending)
        rows = [row for row in rows if row.line_number not in stale_line_numbers]
        self.earlier_errors = sum(row.has_error for row in rows)
        self.pending = self._assign_names(rows, pending)
        self._identities = iter([identity for _, identity in pending])
        self._finish_last_line(is_torn)
        if stale_line_numbers:
            self._rewrite_file(stale_line_numbers)
        if not self._has_rows_or_header():
            self._append_text(form.header)

    def add(self, record: Record) -> None:
        """Append the row of the next input in `pending`."""
        line = self._form.line(record)
        written = self._form.parse_line(line)
        text = line if self._form.header else ""  # a JSON object shows by itself whether it is torn
        self._index.add_entry(_make_key(written), next(self._identities), self._compute_fingerprint(written), text)
        self._append_text(line)

    def _read_rows(self) -> tuple[list[_Row], bool]:
        """Return the rows, and whether the last line is torn, in which case it is not among them."""
        if not _has_content(self._path):
            return [], False
        try:
            rows = [self._make_row(*row) for row in self._form.read_rows(self._path, self._read_complete_lines())]
            if not self._last_line:
                return rows, False
            if self._is_torn(self._last_line):
                return rows, True
            return [*rows, self._make_row(self._line_count, self._form.parse_line(self._last_line))], False
        except TonelidError as error:
            raise _make_error(str(error)) from None

    def _read_complete_lines(self) -> Iterator[str]:
        """Yield the lines that end, and a header that does not. Any other goes to `_last_line`."""
        for line in _read_lines(self._path):
            self._line_count += 1
            if self._line_count == 1:
                self._has_bom = line.startswith(_BOM)
                line = line.removeprefix(_BOM)
            is_header = self._line_count == 1 and self._form.header and not self._form.header.startswith(line)
            if not line.endswith(("\n", "\r")) and not is_header:
                self._last_line = line
                return
            try:
                line.encode()
            except UnicodeEncodeError:
                raise TonelidError(f"{self._path}:{self._line_count}: not UTF-8 text; save the file as UTF-8") from None
            yield line

    def _make_row(self, line_number: int, record: Record) -> _Row:
        if not record.get("file") or not any(record.get(name) for name in ("language", "error", "duration")):
            raise TonelidError(f"{self._path}:{line_number}: tonelid identify did not write this line")
        key = _make_key(record)
        fingerprint = self._compute_fingerprint(record)
        duration = self._form.parse_number(record.get("duration"))
        return _Row(line_number, key, fingerprint, bool(record.get("error")), duration, self._index.entries.get(key))

    def _compute_fingerprint(self, record: Record) -> str:
        """Return a checksum of all but tonelid's own numbers, which spreadsheets reformat."""
        texts = {name: value for name, value in record.items() if value and not _NUMERIC_FIELD.fullmatch(name)}
        text = unicodedata.normalize("NFC", json.dumps(texts, sort_keys=True, ensure_ascii=False))
        return str(zlib.crc32(text.encode(errors="surrogatepass")))

    def _is_torn(self, line: str) -> bool:
        """Return whether an interrupted write left `line`, and not an editor that saves no final newline."""
        if self._form.is_complete(line):
            return False
        record = self._form.parse_line(line)
        if not record.get("language") or not self._index.entries:
            return True
        entry = self._index.entries.get(_make_key(record))
        return entry is not None and _encode_line(entry.text).startswith(_encode_line(line))

    def _claim_rows(
        self, rows: Sequence[_Row], inputs: Sequence[Input], check_duration: DurationCheck
    ) -> list[tuple[Input, InputIdentity]]:
        """Give each input one of its rows, preferably one of its own name. Return the inputs that have none."""
        rows_by_key: dict[str, list[_Row]] = defaultdict(list)
        rows_by_source: dict[tuple[str, str], list[_Row]] = defaultdict(list)
        for row in rows:
            rows_by_key[row.key].append(row)
            if row.entry:
                rows_by_source[row.entry.identity.source].append(row)
        unmatched = []
        for item in inputs:
            identity = item.compute_identity()
            named_rows = rows_by_key.get(self._get_key(item), [])
            if named_rows and named_rows[0].entry is None:
                self._index_rows(named_rows, item, identity, check_duration)
            if not _claim_row(named_rows, identity):
                unmatched.append((item, identity))
        return [pair for pair in unmatched if not _claim_row(rows_by_source.get(pair[1].source, []), pair[1])]

    def _index_rows(
        self, rows: Sequence[_Row], item: Input, identity: InputIdentity, check_duration: DurationCheck
    ) -> None:
        """Rows with no entry belong to the input of their name, unless its duration shows that it is another."""
        if rows[0].duration is None or check_duration(item, rows[0].duration):
            self._index.add_entry(rows[0].key, identity)
            for row in rows:
                row.entry = self._index.entries[row.key]

    def _find_stale_lines(self, rows: Sequence[_Row], pending: Sequence[tuple[Input, InputIdentity]]) -> set[int]:
        """Return the line numbers of the unedited rows that are for an earlier version of a pending input."""
        versions = {item.make_error_identity().source: "" for item, _ in pending}
        versions |= {identity.source: identity.version for _, identity in pending}
        stale = [
            (row, row.entry)
            for row in rows
            if row.entry
            and not row.is_claimed
            and versions.get(row.entry.identity.source) not in (None, row.entry.identity.version)
        ]
        line_numbers = {row.line_number for row, entry in stale if row.fingerprint == entry.fingerprint}
        if kept_count := len(stale) - len(line_numbers):
            note(f"{self._path}: kept {kept_count} row(s) of changed files, as they may be edited; new rows follow")
        return line_numbers

    def _assign_names(self, rows: Sequence[_Row], pending: Sequence[tuple[Input, InputIdentity]]) -> list[Input]:
        """Return the pending inputs, renamed where another input's row has their name."""
        sources = {row.key: row.entry.identity.source if row.entry else None for row in rows}
        return [
            item
            if sources.setdefault(self._get_key(item), identity.source) == identity.source
            else replace(item, name=_make_distinct_name(item, identity))
            for item, identity in pending
        ]

    def _has_rows_or_header(self) -> bool:
        return self._path.exists() and self._path.stat().st_size > len(codecs.BOM_UTF8)

    def _get_key(self, item: Input) -> str:
        return make_row_key(self._form.normalize_name(item.name), item.channel)

    def _finish_last_line(self, is_torn: bool) -> None:
        """Drop a torn line only if this run will write it again, and so never something that the user typed."""
        if is_torn:
            is_header = self._line_count == 1 and self._form.header
            openings = [self._form.header] if is_header else (self._form.opening(item.name) for item in self.pending)
            torn = _encode_line(self._last_line)
            if not any(torn.startswith(_encode_line(opening)[: len(torn)]) for opening in openings):
                raise _make_error(f"{self._path}: its last line is unfinished, and is for none of these inputs")
            os.truncate(self._path, self._path.stat().st_size - len(torn))
        elif self._has_rows_or_header() and not _ends_with_newline(self._path):
            self._append_text(self._form.newline)

    def _append_text(self, text: str) -> None:
        if self._form.needs_bom and not self._has_bom and not text.isascii():
            self._rewrite_file((), _BOM)
            self._has_bom = True
        with naming_full_disk(self._path), self._path.open("ab") as file:
            file.write(text.encode())

    def _rewrite_file(self, dropped_line_numbers: Collection[int], prefix: str = "") -> None:
        with replacing(self._path.resolve()) as temporary:
            with temporary.open("wb") as file:
                file.write(prefix.encode())
                for line_number, line in enumerate(_read_lines(self._path), start=1):
                    if line_number not in dropped_line_numbers:
                        file.write(_encode_line(line))
            shutil.copymode(self._path, temporary)


@contextmanager
def resuming(
    path: Path, form: FileFormat, options: Mapping[str, object], inputs: Sequence[Input], check_duration: DurationCheck
) -> Iterator[AnswerFile]:
    """The `options` are kept in a hidden file beside it, which also shows that it is ours."""
    if any(one.source is None for one in inputs):
        raise TonelidError("--output cannot resume standard input; save the audio, or redirect the answer with >")
    if path.exists() and not path.is_file():
        raise TonelidError(f"{path}: --output must be an ordinary file")
    real = path.resolve()
    stamp = real.with_name(f".{real.name}.tonelid")
    if _has_content(path) and not stamp.exists():
        raise _make_error(f"{path}: exists, and no {stamp.name} shows that tonelid identify --output wrote it")
    real.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(f"{stamp}.lock").acquire(timeout=1)  # a killed run's workers take a moment to go
    except Timeout:
        raise TonelidError(f"another run is writing {path}; wait for it") from None
    with held:
        if _has_content(path):
            earlier = read_json(stamp)
            if changed := [name for name in {**earlier, **options} if earlier.get(name) != options.get(name)]:
                raise _make_error(f"{path}: was made with other options ({', '.join(changed)})")
        else:
            write_json(stamp, options)
            OutputIndex.open_for_rows(path).path.unlink(missing_ok=True)
        yield AnswerFile(path, form, inputs, check_duration)


def _claim_row(rows: list[_Row], identity: InputIdentity) -> bool:
    """Take a row of `identity` from `rows`, so that an input given twice needs two. A deleted file keeps its row."""
    while rows and rows[-1].is_claimed:
        rows.pop()
    for row in reversed(rows):
        if row.entry and not row.is_claimed and row.entry.identity.source == identity.source:
            row.is_claimed = identity.version in (row.entry.identity.version, MISSING_VERSION)
            return row.is_claimed
    return False


def _make_distinct_name(item: Input, identity: InputIdentity) -> str:
    source = item.source
    if isinstance(source, Path):
        return identity.path
    if isinstance(source, Utterance) and item.name.startswith(f"{source.recording}#t="):
        return identity.path + item.name.removeprefix(source.recording)
    return f"{item.name}#{zlib.crc32(ascii(identity.source).encode()):08x}"


def _make_key(record: Record) -> str:
    return make_row_key(record.get("file", ""), record.get("channel"))


def _read_lines(path: Path) -> Iterator[str]:
    """Yield the lines with their own endings. A torn one may stop within a character."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        yield from file


def _encode_line(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _ends_with_newline(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() in (b"\n", b"\r")


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _make_error(reason: str) -> TonelidError:
    return TonelidError(f"{reason}. It is unchanged; move it, or give another --output")
