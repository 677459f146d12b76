"""`identify --output`: which input a row belongs to, files that users have saved again, and reading them back."""

import codecs
import csv
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from recipe_helpers import TONELID
from tonelid.data.clip_manifest import read_clip_manifest
from tonelid.data.spreadsheet import format_row, unescape_cell
from tonelid.errors import TonelidError

ODD_NAMES = ["می\u200cخواهم.wav", "a\u3000b.wav", "9.41\u202fAM.wav", "+49.wav", "a;=1+1;b.wav", "'=x.wav", " c.wav"]
ODD_NAMES += ['d, "e".wav', "f\ng.wav", "#h.wav", "data\\test.wav", "\u3000i.wav", os.fsdecode(b"caf\xe9.wav")]


@pytest.fixture
def identify(run_in_process):
    return lambda *words, **options: run_in_process("identify", "--system", "embedding", *words, **options)


def read_rows(path, delimiter=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def read_languages(path, delimiter=","):
    if str(path).endswith(".jsonl"):
        return [json.loads(line)["language"] for line in Path(path).read_text().splitlines()]
    return [row["language"] for row in read_rows(path, delimiter)]


def correct_language(path, old, new):
    text = Path(path).read_text()
    Path(path).write_text(
        text.replace(f",,{old},", f",,{new},").replace(f'"language": "{old}"', f'"language": "{new}"')
    )


@pytest.mark.parametrize("output", ["all.csv", "all.jsonl"])
def test_namesakes_in_two_directories_each_get_a_row(identify, tmp_path, monkeypatch, output):
    for month, clip in (("jan", "eng.flac"), ("feb", "cmn.flac")):
        (tmp_path / month).mkdir()
        shutil.copy(clip, f"{month}/001.wav")
    for month in ("jan", "feb", "jan", "feb"):
        monkeypatch.chdir(tmp_path / month)
        identify("--output", f"../{output}", ".")
    assert read_languages(tmp_path / output) == ["eng", "cmn"]
    paths = [row.path.resolve() for row in read_clip_manifest(tmp_path / output)]
    assert paths == [tmp_path / "jan/001.wav", tmp_path / "feb/001.wav"]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_changed_file_replaces_only_an_unedited_row(identify, stored, output):
    command = ("--output", output, "--sort-into", "sorted", "eng.flac")
    identify(*command)
    shutil.copy(stored / "cmn.flac", "eng.flac")
    identify(*command)
    assert read_languages(output) == ["cmn"]
    assert list(Path("sorted").glob("*/*")) == [Path("sorted/cmn/eng.flac")]
    correct_language(output, "cmn", "fra")
    shutil.copy(stored / "eng.flac", "eng.flac")
    assert "kept 1 row(s)" in identify(*command).stderr
    identify(*command)
    assert read_languages(output) == ["fra", "eng"]


def test_correction_and_added_columns_survive_a_copy(identify):
    identify("--output", "out.csv", "cmn.flac", "eng.flac")
    correct_language("out.csv", "cmn", "yue")
    header, first_row, second_row = Path("out.csv").read_text().splitlines()
    edited = f"{header},speaker\n{second_row},1042\n{first_row},рэп".encode()
    Path("out.csv").write_bytes(edited)
    for name in ("cmn.flac", "eng.flac"):
        os.utime(name, (1, 1))
    identify("--output", "out.csv", "cmn.flac", "eng.flac")
    assert Path("out.csv").read_bytes().startswith(edited + b"\n")
    assert [row.language for row in read_clip_manifest(Path("out.csv"))] == ["eng", "yue"]


def test_row_survives_respelling_moving_and_deleting_its_file(identify, tmp_path, monkeypatch):
    Path("project").mkdir()
    shutil.move("eng.flac", "project")
    identify("--output", "project/out.csv", "project/eng.flac")
    expected = Path("project/out.csv").read_bytes()
    monkeypatch.chdir(Path("project").rename(tmp_path / "moved"))
    identify("--output", "out.csv", tmp_path / "moved/eng.flac")
    Path("eng.flac").unlink()
    identify("--output", "out.csv", "eng.flac")
    assert Path("out.csv").read_bytes() == expected


def test_missing_file_is_identified_once_it_appears(identify):
    identify("--output", "out.csv", "late.flac", status=1)
    shutil.copy("eng.flac", "late.flac")
    identify("--output", "out.csv", "late.flac")
    assert read_languages("out.csv") == ["eng"]


def test_row_without_index_entry_is_checked_by_duration(identify, stored):
    identify("--output", "out.csv", "eng.flac", "cmn.flac")
    Path(".out.csv.tonelid-index").unlink()
    shutil.copy(stored / "cmn.flac", "eng.flac")
    identify("--output", "out.csv", "eng.flac", "cmn.flac")
    assert read_languages("out.csv") == ["eng", "cmn", "cmn"]


@pytest.mark.parametrize(("output", "stripped"), [("out.csv", "\n"), ("out.csv", ",\n"), ("out.jsonl", "\n")])
def test_corrected_last_row_without_newline_is_kept(identify, output, stripped):
    identify("--output", output, "eng.flac")
    correct_language(output, "eng", "fra")
    Path(output).write_text(Path(output).read_text().rstrip(stripped))
    identify("--output", output, "eng.flac")
    identify("--output", output, "eng.flac", "cmn.flac")
    assert read_languages(output) == ["fra", "cmn"]


@pytest.mark.parametrize(
    ("delimiter", "newline", "encoding", "rearrange"),
    [
        (",", "\r\n", "utf-8", list),
        (",", "\n", "utf-8-sig", list),
        (";", "\r\n", "utf-8-sig", list),
        (",", "\r", "utf-8", lambda row: ["note", *reversed(row)]),
    ],
)
def test_saved_file_resumes_in_its_own_dialect(identify, delimiter, newline, encoding, rearrange):
    identify("--output", "out.csv", "eng.flac", "cmn.flac")
    header, first_row, _ = csv.reader(io.StringIO(Path("out.csv").read_text()))
    with Path("out.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=newline).writerows(map(rearrange, [header, first_row]))
    saved = Path("out.csv").read_bytes()
    assert "1 of the 2" in identify("--output", "out.csv", "eng.flac", "cmn.flac").stderr
    assert Path("out.csv").read_bytes().startswith(saved)
    assert Path("out.csv").read_bytes().count(newline.encode()) == 3
    assert read_languages("out.csv", delimiter) == ["eng", "cmn"]


def test_typed_last_row_is_kept_though_its_language_is_the_prediction(identify):
    identify("--output", "out.csv", "eng.flac")
    typed = Path("out.csv").read_text().splitlines()[0] + "\neng.flac,,eng,checked by Anna"
    Path("out.csv").write_text(typed)
    identify("--output", "out.csv", "eng.flac")
    assert Path("out.csv").read_text() == typed + "\n"


def test_file_saved_in_another_encoding_is_refused_unchanged(identify):
    shutil.copy("eng.flac", "é.flac")
    identify("--output", "out.csv", "é.flac")
    saved = Path("out.csv").read_text("utf-8-sig").encode("cp1252")
    Path("out.csv").write_bytes(saved)
    with pytest.raises(TonelidError, match=r"out\.csv:2: not UTF-8"):
        identify("--output", "out.csv", "é.flac", "cmn.flac")
    assert Path("out.csv").read_bytes() == saved


def test_byte_order_mark_is_written_once_text_is_not_ascii(identify):
    identify("--output", "out.csv", "eng.flac")
    ascii_rows = Path("out.csv").read_bytes()
    assert ascii_rows.startswith(b"file,")
    shutil.copy("cmn.flac", "中文.flac")
    identify("--output", "out.csv", "中文.flac")
    assert Path("out.csv").read_bytes().startswith(codecs.BOM_UTF8 + ascii_rows + "中文".encode())


def test_standard_output_is_utf8_in_any_locale(stored, tmp_path):
    shutil.copy(stored / "cmn.flac", tmp_path / "中文.flac")
    command = [TONELID, "identify", "--model", stored / "speech", "--system", "embedding", "--format", "csv", "."]
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout
    assert output.decode().splitlines()[1].startswith("中文.flac,,cmn")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_output_reads_back_as_manifest_and_resumes(identify, suffix):
    for name in ODD_NAMES:
        soundfile.write(os.fsencode(name), np.zeros((800, 2)), 8000)
    Path("part.csv").write_text("path,start,end\neng.flac,0.5,2\n")
    Path(f"printed.{suffix}").write_text(identify("--format", suffix, "part.csv", "--", *ODD_NAMES).stdout)
    for _ in range(2):
        identify("--output", f"out.{suffix}", "--channel", 1, "--", *ODD_NAMES)
    printed = read_clip_manifest(Path(f"printed.{suffix}"), labelled=False)
    assert [(str(row.path), row.start, row.end) for row in printed] == [
        ("eng.flac", 0.5, 2),
        *((name, 0, None) for name in ODD_NAMES),
    ]
    rows = read_clip_manifest(Path(f"out.{suffix}"), labelled=False)
    assert [(str(row.path), row.channel) for row in rows] == [(name, 1) for name in ODD_NAMES]
    if suffix == "csv":
        assert [row["file"] for row in read_rows("out.csv")][:3] == ODD_NAMES[:3]


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.text("a=+-@,;'\" \t\né\u200c\u3000", min_size=1, max_size=6), min_size=1, max_size=3))
def test_cells_stay_text_under_any_delimiter_and_round_trip(texts):
    for delimiter in ",\t":
        line = format_row(texts, delimiter)
        for expected_delimiter in ",;\t":
            [cells] = csv.reader([line], delimiter=expected_delimiter)
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
        [cells] = csv.reader([line], delimiter=delimiter)
        assert unescape_cell(cells[-1]) == texts[-1] or len(texts) == 1


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("options", [[], ["--contains", "eng"]])
def test_unedited_output_is_not_a_reference(run_in_process, output, options):
    run_in_process("identify", *options, "--output", output, "eng.flac", "cmn.flac")
    with pytest.raises(TonelidError, match="unedited output"):
        run_in_process("evaluate", "--output", "report", output)
    correct_language(output, "cmn", "yue")
    rows = read_clip_manifest(Path(output))
    assert [(row.language, row.is_prediction) for row in rows] == [("eng", True), ("yue", False)]
