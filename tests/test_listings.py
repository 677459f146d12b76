"""How lists, manifests and directories name the files that are identified."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from recipe_helpers import CORPORA
from tonelid.audio.recording import read_audio
from tonelid.data.clip_manifest import read_clip_manifest
from tonelid.errors import TonelidError


@pytest.fixture
def identify(run_in_process):
    def run_identify(*words, **options):
        output = run_in_process("identify", "--system", "embedding", "--format", "jsonl", *words, **options).stdout
        return list(map(json.loads, output.splitlines()))

    return run_identify


@pytest.mark.parametrize(("name", "header"), [("list.txt", ""), ("list.csv", "path\n")])
def test_relative_path_has_one_rule_and_ambiguity_is_an_error(identify, name, header):
    Path("batch").mkdir()
    shutil.copy("eng.flac", "batch/beside.flac")
    listing = Path("batch", name)
    listing.write_text(f"{header}beside.flac\ncmn.flac\n")
    assert [record["language"] for record in identify(listing)] == ["eng", "cmn"]
    shutil.copy("cmn.flac", "beside.flac")
    error = identify(listing, status=1)[0]["error"]
    assert str(Path("batch/beside.flac").absolute()) in error
    assert str(Path("beside.flac").absolute()) in error


def test_list_may_quote_its_paths(identify):
    shutil.copy("eng.flac", "a b.flac")
    Path("list.txt").write_text(f"# my clips\n\"{Path('a b.flac').absolute()}\"\n'a b.flac'\n.\\cmn.flac\n")
    assert [record["language"] for record in identify("list.txt")] == ["eng", "eng", "cmn"]


def test_listed_name_may_be_in_either_unicode_form(identify):
    shutil.copy("eng.flac", "caf\u00e9.flac")
    shutil.copy("cmn.flac", "the\u0301.flac")
    Path("list.csv").write_text("path\ncafe\u0301.flac\nth\u00e9.flac\nnul\0.flac\n")
    assert [record.get("language") for record in identify("list.csv", status=1)] == ["eng", "cmn", None]


def test_nemo_duration_of_zero_means_the_rest(identify):
    Path("nemo.json").write_text('{"audio_filepath": "eng.flac", "offset": 1, "duration": 0}\n')
    [record] = identify("nemo.json")
    assert record["duration"] == pytest.approx(soundfile.info("eng.flac").duration - 1, abs=0.001)


def test_row_with_two_path_fields_uses_the_file_that_exists(identify):
    rows = [("/gone/eng.flac", "eng.flac"), ("cmn.flac", "gone.flac"), ("eng.flac", "./eng.flac")]
    lines = [json.dumps({"file": file, "audio": {"path": path}}) for file, path in rows]
    Path("rows.jsonl").write_text("\n".join(lines))
    assert [record["language"] for record in identify("rows.jsonl")] == ["eng", "cmn", "eng"]
    Path("rows.jsonl").write_text(json.dumps({"file": "eng.flac", "audio": {"path": "cmn.flac"}}))
    with pytest.raises(TonelidError, match=r"rows\.jsonl:1: the clip could be"):
        read_clip_manifest(Path("rows.jsonl"), labelled=False)


def test_common_voice_table_finds_clips_despite_bare_quotes(tmp_path):
    (tmp_path / "clips").mkdir()
    sentences = ['"Open quote', 'He said "no".', '"Quoted ""twice"""', 'closed"']
    lines = ["client_id\tpath\tsentence\tlocale"]
    for index, sentence in enumerate(sentences):
        (tmp_path / f"clips/{index}.mp3").touch()
        lines.append(f"speaker\t{index}.mp3\t{sentence}\ten")
    (tmp_path / "validated.tsv").write_text("\n".join(lines))
    rows = read_clip_manifest(tmp_path / "validated.tsv")
    assert [row.path for row in rows] == [tmp_path / f"clips/{index}.mp3" for index in range(4)]
    assert [row.text for row in rows] == ['"Open quote', 'He said "no".', 'Quoted "twice"', 'closed"']


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the real corpora")
def test_real_common_voice_tables_list_existing_clips():
    tables = list(CORPORA.glob("commonvoice/*/validated.tsv"))
    assert tables
    for table in tables:
        rows = read_clip_manifest(table, labelled=False)
        assert len(rows) == table.read_text().strip().count("\n")
        assert all(row.path.is_file() for row in rows)


def test_segment_of_long_recording_takes_memory_for_its_length(identify):
    speech = read_audio("eng.flac")
    with soundfile.SoundFile("long.flac", "w", 16000, 1) as file:
        for samples in (speech, *[np.zeros(16000 * 60)] * 30, speech):
            file.write(samples)
    Path("rows.csv").write_text(f"path,start,end\nlong.flac,{1800 + len(speech) / 16000},\n")
    identify("eng.flac")  # so that imports are not measured
    tracemalloc.start()
    try:
        [record] = identify("rows.csv")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (record["language"], record["duration"]) == ("eng", pytest.approx(len(speech) / 16000, abs=0.001))
    assert peak_bytes < 40e6  # the decoded recording is 115 MB


def test_threads_cut_the_same_segments_as_one(identify, monkeypatch):
    soundfile.write("long.flac", np.tile(np.r_[read_audio("eng.flac"), read_audio("cmn.flac")], 8), 16000)
    rows = "".join(f"long.flac,{start},{start + 2}\n" for start in (*range(0, 60, 4), *range(58, 0, -4)))
    Path("rows.csv").write_text(f"path,start,end\n{rows}")
    expected = identify("rows.csv")
    monkeypatch.setattr("tonelid.workers._forking_is_safe", lambda: False)
    assert identify("--nj", 4, "rows.csv") == expected


def test_damage_warning_of_a_segment_does_not_depend_on_row_order(identify):
    soundfile.write("cut.flac", np.tile(read_audio("eng.flac"), 20), 16000)
    Path("cut.flac").write_bytes(Path("cut.flac").read_bytes()[: Path("cut.flac").stat().st_size // 2])
    Path("rows.csv").write_text("path,start,end\ncut.flac,0,3\ncut.flac,38,50\ncut.flac,0,3\ncut.flac,99999999e9,\n")
    records = identify("rows.csv", status=1)
    assert ["warning" in record for record in records[:3]] == [False, True, False]
    assert "is not within" in records[3]["error"]


def test_unreadable_subdirectory_gives_one_error_row(identify, monkeypatch):
    for name in ("a", "locked", "z"):
        Path("calls", name).mkdir(parents=True)
        shutil.copy("eng.flac", Path("calls", name))
    list_directory = Path.iterdir

    def list_unless_locked(directory):
        if directory.name == "locked":  # permissions do not stop root, as which CI runs
            raise PermissionError(13, "Permission denied")
        return list_directory(directory)

    monkeypatch.setattr(Path, "iterdir", list_unless_locked)
    assert [record.get("language") or record["error"] for record in identify("calls", status=1)] == [
        "eng",
        "eng",
        "calls/locked: Permission denied",
    ]
