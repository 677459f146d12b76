"""Annotation files as labels: their provenance, their channels and offsets, and every format of TextGrid."""

import re
import shutil
import struct
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid
from pympi.Elan import Eaf

from recipe_helpers import extract_stored, table
from test_corrections import write_textgrid
from tonelid.cli.segment_lines import _format_rttm
from tonelid.data.annotations.language_turns import LanguageTurns
from tonelid.data.annotations.textgrid import BINARY_SIGNATURE
from tonelid.data.annotations.tier_files import read_turns
from tonelid.data.clip_manifest import read_clip_manifest
from tonelid.data.languages import read_language_table
from tonelid.errors import TonelidError
from tonelid.model.timeline import Segment
from tonelid.timelines import tiers
from tonelid.timelines.channel import Channel

TABLE = read_language_table("conf/languages.tsv")
SUFFIXES = {"eaf": "eaf", "textgrid": "TextGrid", "rttm": "rttm"}


def read_annotations(audio):
    return LanguageTurns((), TABLE).beside(audio)


def format_timeline(suffix, *timelines):
    channels = [
        Channel(index if len(timelines) > 1 else None, segments, segments[-1].end + 0.123456789, None)
        for index, segments in enumerate(timelines)
    ]
    if suffix == "rttm":
        return "\n".join(line for item in channels for line in _format_rttm(item.segments, "a", item.number))
    return tiers.eaf(channels, None, None) if suffix == "eaf" else tiers.textgrid(channels)


@pytest.mark.parametrize("suffix", SUFFIXES.values())
@settings(derandomize=True, database=None, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 8_000_000), min_size=2, max_size=6, unique=True), st.floats(0, 1))
def test_timeline_is_a_label_only_once_edited(tmp_path_factory, suffix, boundaries, probability):
    times = [boundary / 100 for boundary in sorted(boundaries)]
    segments = [Segment(start, end, "eng", probability) for start, end in pairwise(times)]
    path = tmp_path_factory.mktemp("timeline") / f"a.{suffix}"
    text = format_timeline(suffix, segments)
    path.write_text(text, newline="\r\n")
    assert read_annotations(path.with_suffix(".wav")) is None
    path.write_text(re.sub(r"\beng\b", "English", text, count=1))
    turns = read_annotations(path.with_suffix(".wav"))
    assert [turn[:3] for turn in turns] == [(segment.start, segment.end, "eng") for segment in segments]


@pytest.mark.parametrize("suffix", SUFFIXES.values())
def test_corrected_channel_tiers_are_read(tmp_path, suffix):
    text = format_timeline(suffix, [Segment(0, 2, "eng", 0.9)], [Segment(1, 3, "cmn", 0.9)])
    (tmp_path / f"a.{suffix}").write_text(text)
    assert read_annotations(tmp_path / "a.wav") is None
    (tmp_path / f"a.{suffix}").write_text(text.replace("cmn", "yue"))
    assert read_annotations(tmp_path / "a.wav") == [(0, 2, "eng", 0), (1, 3, "yue", 1)]


def test_saving_with_another_tier_does_not_make_a_label(tmp_path):
    segments = [Segment(0.5, 2, "eng", 0.9)]
    (tmp_path / "a.eaf").write_text(format_timeline("eaf", segments))
    document = Eaf(str(tmp_path / "a.eaf"))
    document.add_tier("words")
    document.to_file(str(tmp_path / "b.eaf"))
    (tmp_path / "a.TextGrid").write_text(format_timeline("TextGrid", segments))
    grid = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), False)
    grid.addTier(textgrid.IntervalTier("words", [(0, 1, "hello")], 0, grid.maxTimestamp))
    grid.save(str(tmp_path / "b.TextGrid"), "short_textgrid", includeBlankSpaces=True)
    assert read_annotations(tmp_path / "b.wav") is None


def test_elan_file_of_format_2_is_not_a_label(tmp_path):
    assert read_annotations(extract_stored(tmp_path, "format-2") / "timeline.wav") is None


def test_evaluate_and_enroll_ignore_unedited_timelines(run_in_process):
    Path("data/cmn").mkdir(parents=True)
    for name in ("a", "b"):
        shutil.copy("eng.flac", f"data/cmn/{name}.flac")
    run_in_process("segment", "--format", "eaf", "data")
    enrolled = run_in_process("enroll", "--language", "cmn", "--output", "model", "data/cmn")
    assert "ignored 2 annotation file(s)" in enrolled.stderr
    assert "more speech of cmn" in enrolled.stdout
    Path("data/cmn/b.eaf").write_text(Path("data/cmn/b.eaf").read_text().replace(">eng<", ">fra<"))
    notices = run_in_process("evaluate", "--output", "report", "data").stderr
    assert "ignored 1 annotation file(s)" in notices
    assert re.search(r"in 1 recording.*b\.flac.* contradicts", notices)
    assert sorted(table(Path("report/data/test/utt2lang")).values()) == ["cmn", "fra"]


def test_corrected_timeline_of_replaced_audio_is_named(run_in_process, capsys):
    Path("data").mkdir()
    shutil.copy("eng.flac", "data/a.flac")
    run_in_process("segment", "--format", "eaf", "data")
    Path("data/a.eaf").write_text(Path("data/a.eaf").read_text().replace(">eng<", ">fra<"))
    shutil.copy("cmn.flac", "data/a.flac")
    run_in_process("segment", "--format", "eaf", "data")
    assert read_annotations(Path("data/a.flac"))[0].language == "fra"
    assert "made from an earlier a.flac" in capsys.readouterr().err
    Path("data/a.flac.eaf").write_text(Path("data/a.flac.eaf").read_text().replace(">cmn<", ">yue<"))
    with pytest.raises(TonelidError, match="keep only the corrected one"):
        read_annotations(Path("data/a.flac"))


def test_json_timeline_is_a_manifest_only_without_probabilities(run_in_process):
    timeline = run_in_process("segment", "--format", "jsonl", "eng.flac").stdout
    Path("timeline.jsonl").write_text(timeline)
    with pytest.raises(TonelidError, match="unedited output"):
        run_in_process("evaluate", "--output", "report", "timeline.jsonl")
    Path("timeline.jsonl").write_text(re.sub(r', "probability": [^}]*', "", timeline))
    assert [row.is_prediction for row in read_clip_manifest(Path("timeline.jsonl"))] == [False]


def test_elan_time_origin_is_that_of_the_recording(tmp_path):
    document = Eaf()
    for name, origin_ms in (("a.mp4", 0), ("a.wav", 2500)):
        document.add_linked_file(f"file:///elsewhere/{name}", mimetype="audio/*", time_origin=origin_ms)
    document.add_tier("language")
    document.add_annotation("language", 1000, 2000, "eng")
    document.to_file(str(tmp_path / "a.eaf"))
    assert read_annotations(tmp_path / "a.wav") == [(3.5, 4.5, "eng", None)]
    assert read_annotations(tmp_path / "a.mp4") == [(1, 2, "eng", None)]
    assert read_turns(tmp_path / "a.wav", "language") == [(3.5, 4.5)]
    with pytest.raises(TonelidError, match="different offsets"):
        read_annotations(tmp_path / "a.flac")


def test_textgrid_time_may_have_an_exponent(tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", {"language": [(6.25e-05, 1, "eng")]})
    assert "6.25e-05" in (tmp_path / "a.TextGrid").read_text()
    assert read_annotations(tmp_path / "a.wav") == [(6.25e-05, 1, "eng", None)]


def test_binary_textgrid_is_read(tmp_path):
    tier = struct.pack(">B12sH8sddi", 12, b"IntervalTier", 8, b"language", 0, 2, 2)
    intervals = struct.pack(">ddH3sddHH4s", 0, 1, 3, b"eng", 1, 2, 0xFFFF, 2, "土话".encode("utf-16-be"))
    (tmp_path / "a.TextGrid").write_bytes(BINARY_SIGNATURE + struct.pack(">dd?i", 0, 2, True, 1) + tier + intervals)
    assert read_annotations(tmp_path / "a.wav") == [(0, 1, "eng", None), (1, 2, "土话", None)]


@pytest.mark.skipif(not shutil.which("praat_nogui"), reason="needs Praat")
@pytest.mark.parametrize("kind", ["text", "short text", "binary"])
def test_files_saved_by_praat_keep_their_provenance(tmp_path, kind):
    (tmp_path / "original.TextGrid").write_text(format_timeline("TextGrid", [Segment(0.5, 7000.25, "eng", 0.9)]))
    script = f"""
        Read from file: "original.TextGrid"
        Insert point tier: 1, "bell"
        Insert point: 1, 0.25, "a ""b"" ! 1"
        Save as {kind} file: "unedited.TextGrid"
        Set interval text: 2, 2, "é𐐷x"
        Save as {kind} file: "edited.TextGrid"
    """
    (tmp_path / "save.praat").write_text(script)
    subprocess.run(["praat_nogui", "--no-pref-files", "--run", "save.praat"], cwd=tmp_path, check=True)
    annotations = LanguageTurns((), TABLE)
    assert annotations.beside(tmp_path / "unedited.wav") is None
    assert annotations.unedited_paths == {tmp_path / "unedited.TextGrid"}
    assert annotations.beside(tmp_path / "edited.wav") == [(0.5, 7000.25, "é𐐷x", None)]


def test_unreadable_annotations_are_named(tmp_path, capsys):
    (tmp_path / "a.TextGrid").write_bytes(bytes(100))
    assert read_annotations(tmp_path / "a.wav") is None
    assert "a.TextGrid: damaged" in capsys.readouterr().err
    write_textgrid(tmp_path / "a.TextGrid", {"language": [(0, 1.5, "eng")]})
    (tmp_path / "a.TextGrid").write_text((tmp_path / "a.TextGrid").read_text().replace("1.5", "1,5"))
    with pytest.raises(TonelidError, match="line 5: expected a time, got 1,5"):
        read_annotations(tmp_path / "a.wav")
