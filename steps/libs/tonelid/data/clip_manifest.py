"""A CSV, TSV or JSON Lines file that lists clips."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import soundfile

from tonelid.audio.recording import Recording
from tonelid.data.datadir import file_source
from tonelid.data.languages import is_language_label
from tonelid.data.listed_paths import check_same_file, locate_listed_file
from tonelid.data.spreadsheet import Sheet, find_sheet, plain, single_column, unescape_cell
from tonelid.errors import TonelidError, note
from tonelid.files import read_text
from tonelid.output_index import OutputIndex, make_row_key

_MILLISECONDS = ("ms", "msec", "millis", "milliseconds")
_UNITS = ("", "s", "sec", "secs", "seconds", *_MILLISECONDS)
_TIMES = {"start": "start begin onset offset", "end": "end stop", "duration": "duration dur length audioduration"}
_NAMES = {
    "path": "path file audio wav clip filename filepath audiofile audiopath audiofilepath wavpath wavfile wavfilename "
    "audiofilename",
    "language": "language lang label locale languagecode langcode languageid langid sourcelang sourcelanguage",
    "speaker": "speaker spk speakerid spkid speakername clientid",
    "text": "text transcript transcription sentence",
    **{
        column: " ".join(name + time + unit for name in names.split() for time in ("", "time") for unit in _UNITS)
        for column, names in _TIMES.items()
    },
    "channel": "channel chan side",
    "split": "split set subset partition",
}
_NEEDED = ("path", "language")
_LABELS = ("language", "speaker", "text", "split")
_LEAST_ROUNDING = 0.1  # seconds; decoders disagree on a file's length by its padding
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_SIDES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}
_TIME = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,3}):)?((?:\d{1,8}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?0?\d)?)")

_PATH_NAMES = frozenset(_NAMES["path"].split())
_FRAGMENT = re.compile(r"(.+)#t=(\d+(?:\.\d+)?)(?:,(\d+(?:\.\d+)?))?", re.DOTALL)  # as `identify` names a segment
_TIMELINE_FIELDS = {"file", "start", "end", "language", "probability"}  # of `segment`, where no edit can show
_OUTPUT_COLUMNS = ("file", "channel", "language")  # those of `identify` that say something of the clip

_Cells = dict[str, str]


class Row(NamedTuple):
    line: int
    path: Path
    language: str
    speaker: str
    text: str
    start: float
    end: float | None
    channel: int | None  # from 0
    split: str  # train, dev, test, or all if the manifest names none
    is_prediction: bool = False  # whether the language is still the one that tonelid wrote


def read_clip_manifest(path: Path, labelled: bool = True) -> list[Row]:
    """Unless `labelled`, only where each clip is matters, and one that is listed twice is given twice."""
    if path.is_dir():
        raise TonelidError(f"{path}: is a folder; give the manifest's CSV, TSV or JSON Lines file")
    text = read_text(path)
    lines = text.split("\n")
    is_json = text.lstrip().startswith("{")
    needed = _NEEDED if labelled else ("path",)
    sheet = _json_sheet(path, lines) if is_json else find_sheet(path, lines, [_NAMES[column] for column in needed])
    if not sheet and plain(lines[0]) in _PATH_NAMES:
        sheet = single_column(path, lines)
    is_output = sheet is not None and _is_identify_output(sheet.header)
    names = {column: headings for column, headings in _NAMES.items() if labelled or column not in _LABELS}
    places = _find_columns(sheet, names, is_output) if sheet else {}
    if not sheet or not places.keys() >= set(needed):
        raise TonelidError(
            f"{path}:1: expected a header such as path,language,speaker, with commas, semicolons or tabs; "
            "or a JSON object with such keys on each line"
        )
    if not sheet.rows:
        raise TonelidError(f"{sheet.where}: no clips follow the header")
    if not labelled and not places.keys() & {"start", "end"}:
        places.pop("duration", None)  # checking it would decode every file an extra time
    units = {column: 0.001 for column, place in places.items() if plain(sheet.header[place]).endswith(_MILLISECONDS)}
    first_channel = 0 if is_output else _first_channel(path, _column(sheet, places.get("channel")))
    is_timeline = is_json and set(sheet.header) - {"channel"} == _TIMELINE_FIELDS
    locator = _ClipLocator(path, sheet, is_output)
    has_splits = any(_column(sheet, places.get("split")).values())
    rows: dict[tuple[object, ...], Row] = {}
    output_lengths: dict[tuple[object, ...], list[str]] = {}
    for number, written in sheet.rows.items():
        cells = {column: written[places[column]] if column in places else "" for column in _NAMES}
        record = dict(zip(sheet.header, written, strict=False)) if is_output else {}
        if labelled and is_output and not is_language_label(cells["language"]):
            continue
        try:
            if any(written[len(sheet.header) :]):
                raise ValueError(f"more cells than the header has names; quote a cell that holds {sheet.delimiter!r}")
            audio, fragment = locator.locate_clip(written)
            if labelled:
                file_source(audio)
                if not cells["language"]:
                    raise ValueError("the language is empty")
            row = _row(audio, number, cells | fragment, sheet.delimiter, units, first_channel, has_splits)
            row = row._replace(is_prediction=is_timeline or _is_prediction(record, row.language))
        except (ValueError, TonelidError) as error:
            raise TonelidError(f"{path}:{number}: {error}") from None
        key = (row.path, row.start, row.end, row.channel) if labelled else (number,)
        earlier = rows.setdefault(key, row)
        if is_output:
            # A corrected row and a later one: the file was only copied if its lengths are the same, and else replaced.
            lengths = [record.get(name, "").replace(",", ".").rstrip("0.") for name in ("duration", "speech_seconds")]
            if output_lengths.setdefault(key, lengths) != lengths or not row.is_prediction:
                rows[key] = row
                output_lengths[key] = lengths
        elif earlier._replace(line=number) != row:
            raise TonelidError(f"{path}:{number}: says something else about the clip of line {earlier.line}")
    return list(rows.values())


def _find_columns(sheet: Sheet, names: dict[str, str], is_output: bool) -> dict[str, int]:
    """Return each column's index. Of several path columns it gives the first; `_ClipLocator` reads them all."""
    if is_output:
        header = [name if name in _OUTPUT_COLUMNS else "" for name in sheet.header]
    else:
        other_paths = _find_path_columns(sheet)[1:]
        header = ["" if index in other_paths else name for index, name in enumerate(sheet.header)]
    return sheet._replace(header=header).places(names)


def _find_path_columns(sheet: Sheet) -> list[int]:
    """Return the indices of the columns that may hold the path, with the one named `path` first."""
    indices = [index for index, name in enumerate(sheet.header) if plain(name) in _PATH_NAMES]
    return sorted(indices, key=lambda index: plain(sheet.header[index]) != "path")


def _is_identify_output(fields: Collection[str]) -> bool:
    return "file" in fields and ("speech_seconds" in fields or {"contains", "answer"}.issubset(fields))


def _is_prediction(record: _Cells, language: str) -> bool:
    """Compare with the top candidate or, for --contains, the largest share. With neither, no correction can show."""
    predicted = record.get("language_1") or record.get("shares", "").partition("=")[0] or language
    return "language_1" in record and language == predicted


class _ClipLocator:
    """Finds the file of each row."""

    def __init__(self, manifest: Path, sheet: Sheet, is_output: bool) -> None:
        self._columns = _find_path_columns(sheet)
        self._has_preferred_column = plain(sheet.header[self._columns[0]]) == "path"
        self._is_escaped = is_output and bool(sheet.delimiter)
        self._directories = [manifest.parent]
        if "client_id" in sheet.header and (manifest.parent / "clips").is_dir():  # Common Voice's layout
            self._directories.append(manifest.parent / "clips")
        # The rows of an --output may be relative to the different directories that its runs started in.
        self._indexed_paths = OutputIndex.open_for_rows(manifest).map_row_paths() if is_output else {}

    def locate_clip(self, cells: list[str]) -> tuple[Path, _Cells]:
        """Return the file, and the start and end of any media fragment after its name."""
        texts = [cells[index] for index in self._columns if cells[index]]
        if not texts:
            raise ValueError("the path is empty")
        files = [self._locate_file(text) for text in texts]
        existing = [file for file in files if os.path.lexists(file[0])] if len(files) > 1 else files
        if not self._has_preferred_column:
            check_same_file("the clip", [path for path, _ in existing])
        return (existing or files)[0]

    def _locate_file(self, text: str) -> tuple[Path, _Cells]:
        if self._is_escaped and (unescaped := unescape_cell(text)) != text:
            path, fragment = self._locate_name(unescaped)
            # Otherwise the backslashes are part of the name, as on Windows.
            if os.path.lexists(path) and os.path.realpath(text) != str(path):
                return path, fragment
        return self._locate_name(text)

    def _locate_name(self, text: str) -> tuple[Path, _Cells]:
        match = _FRAGMENT.fullmatch(text)
        fragment = {"start": match[2], "end": match[3] or ""} if match else {}
        indexed_path = self._indexed_paths.get(make_row_key(text, None))
        if indexed_path and os.path.lexists(indexed_path):
            if match and "#t=" not in indexed_path:
                return _prefer_listed_name(match[1], indexed_path), fragment
            return _prefer_listed_name(text, indexed_path), {}
        file = locate_listed_file(text, self._directories)
        if match and not file.exists:
            return locate_listed_file(match[1], self._directories).path, fragment
        return file.path, {}


def _prefer_listed_name(name: str, resolved_path: str) -> Path:
    return Path(name if os.path.realpath(name) == resolved_path else resolved_path)


def _json_sheet(path: Path, lines: list[str]) -> Sheet:
    records = {}
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                records[number] = dict(_flattened(_drop_probabilities(json.loads(line, parse_float=str))))
            except (ValueError, AttributeError):
                raise TonelidError(f"{path}:{number}: expected one whole JSON object on each line") from None
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = {number: [record.get(key, "") for key in header] for number, record in records.items()}
    return Sheet(f"{path}:1", "", header, rows)


def _drop_probabilities(record: dict[str, object]) -> dict[str, object]:
    """Keep only the top candidate of a record that `tonelid identify` wrote, under the name that its CSV gives it."""
    if _is_identify_output(record.keys()):
        candidates = record.pop("probabilities", None) or record.get("shares")
        record["language_1"] = next(iter(candidates)) if isinstance(candidates, dict) and candidates else None
    return record


def _flattened(record: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Hugging Face's {"audio": {"path": ...}} becomes the column audio.path."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, str(value) if plain(prefix + key) in _PATH_NAMES else str(value).strip()


def _column(sheet: Sheet, place: int | None) -> dict[int, str]:
    return {} if place is None else {number: cells[place] for number, cells in sheet.rows.items()}


def _first_channel(path: Path, channels: dict[int, str]) -> int:
    """Whether the file counts channels from 0 or from 1."""
    lines = {channel: number for number, channel in reversed(channels.items()) if channel.isdecimal()}
    if lines.keys() == {"1"}:
        raise TonelidError(f"{path}:{lines['1']}: channel 1 could be the first or the second; write A or B")
    if not lines or "0" in lines:
        return 0
    note(f"{path}: no channel is 0, so they are counted from 1")
    return 1


def _row(
    audio: Path,
    line: int,
    cells: _Cells,
    delimiter: str,
    units: dict[str, float],
    first_channel: int,
    has_splits: bool,
) -> Row:
    start, end = _span(audio, cells, delimiter, units)
    split = _SPLITS.get(cells["split"].lower()) if has_splits else "all"
    if split is None:
        raise ValueError(f"the split must be train, dev or test in every row or in none, found {cells['split']!r}")
    language, channel = "_".join(cells["language"].split()), _channel(cells["channel"], first_channel)
    return Row(line, audio, language, cells["speaker"], cells["text"], start, end, channel, split)


def _span(audio: Path, cells: _Cells, delimiter: str, units: dict[str, float]) -> tuple[float, float | None]:
    times = {column: _seconds(cells[column], delimiter) * units.get(column, 1) for column in _TIMES if cells[column]}
    start, end = times.get("start", 0), times.get("end")
    if times.get("duration"):  # NeMo writes 0 for the rest of the file
        duration = times["duration"]
        decimals = len(cells["duration"].replace(",", ".").partition(".")[2])
        rounding = max(10.0**-decimals * units.get("duration", 1), _LEAST_ROUNDING)
        if end is None:
            # With no start, a duration mostly just describes the file.
            if "start" in times or duration <= _length(audio) - rounding:
                end = start + duration
        elif "start" not in times and end >= duration:
            start = end - duration
        elif abs(end - start - duration) > 2 * rounding:
            raise ValueError(f"{start:g} to {end:g} s is not the duration, {duration:g} s; remove the wrong column")
    if end is not None and end <= start:
        raise ValueError(f"the end, {end:g}, is not after the start, {start:g}")
    return round(start, 7), end and round(end, 7)


def _length(audio: Path) -> float:
    """0 for a file that cannot be read, whose fault then shows when it is."""
    with suppress(TonelidError, soundfile.SoundFileError):
        if audio.suffix.lower() == ".wav":  # its header is enough
            return float(soundfile.info(audio).duration)
        return Recording(audio).measure_duration()
    return 0


def _seconds(text: str, delimiter: str) -> float:
    match = _TIME.fullmatch(text)
    if not match:
        raise ValueError(f"expected a time such as 61.5 or 1:01.5, found {text!r}")
    if delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{text} could be {text.replace(',', '.')} or {text.replace(',', '')} seconds; write which")
    return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3].replace(",", "."))


def _channel(text: str, first: int) -> int | None:
    if text.isdecimal() and int(text) >= first:
        return int(text) - first
    if text and text.lower() not in _SIDES:
        raise ValueError(f"the channel must be A, B, left, right or a number, found {text!r}")
    return _SIDES.get(text.lower())
