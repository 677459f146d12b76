"""What `tonelid segment` reads and writes. Which spans it finds is tested elsewhere."""

import base64
import io
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from pympi import Eaf

from recipe_helpers import extract_stored
from tonelid.audio.recording import Recording, read_audio
from tonelid.cli import segment as command
from tonelid.cli.main import _parser
from tonelid.cli.segment_lines import LinePrinter
from tonelid.errors import TonelidError
from tonelid.model.timeline import Segment
from tonelid.output_index import OutputDirectory, make_unique_identity
from tonelid.timelines.channel import Channel
from tonelid.timelines.clips import cut_clips
from tonelid.timelines.page import page

SPANS = [Segment(0.5, 99.0, "cmn", 0.9), Segment(99.0, 120.25, "eng", 0.75)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = extract_stored(tmp_path_factory.mktemp("stored"), "format-1")
    channels = [read_audio(folder / name)[:64000] for name in ("cmn.flac", "eng.flac")]
    soundfile.write(folder / "stereo.wav", np.stack(channels, axis=1), 16000)
    return folder


@pytest.fixture
def segment(stored, tmp_path, monkeypatch, capsys):
    """Runs in a folder that has calls/a/x.flac, in Mandarin, and calls/b/x.flac, in English."""
    monkeypatch.chdir(tmp_path)
    for folder, name in (("calls/a", "cmn.flac"), ("calls/b", "eng.flac")):
        Path(folder).mkdir(parents=True)
        shutil.copy(stored / name, f"{folder}/x.flac")

    def run(*words, status=0, piped=None):
        if piped:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.read_bytes())))
        arguments = _parser().parse_args(map(str, ["segment", "--model", stored / "speech", "--nj", 1, *words]))
        assert command.run(arguments) == status
        return capsys.readouterr()

    return run


def written(pattern):
    return sorted(path.as_posix() for path in Path().rglob(pattern))


def tiers(path):
    document = Eaf(str(path))
    return {name: [one[2] for one in document.get_annotation_data_for_tier(name)] for name in document.tiers}


@pytest.mark.parametrize(
    ("form", "last"),
    [
        ("table", "99.00  120.25  eng       75.0%"),
        ("rttm", "SPEAKER a_b 2 99.00 21.25 <NA> <NA> eng 0.75016171 <NA>"),
        ("segments", "a_b-00009900-00012025-eng a_b 99.00 120.25"),
        ("jsonl", '{"file": "a b.wav", "start": 99.0, "end": 120.25, "language": "eng", "probability": 0.75}'),
    ],
)
def test_one_inputs_lines_keep_their_form_and_come_out_as_spans_do(form, last):
    sink = io.BytesIO()
    output = io.TextIOWrapper(sink)
    LinePrinter(form, output, ["a b.wav"], False).print(SPANS, "a b.wav", "a_b", 1)
    assert sink.getvalue().decode().splitlines()[-1] == last

    def settling():
        yield Segment(0, 1, "deu", 1)
        assert b"deu" in sink.getvalue()

    LinePrinter(form, output, ["-"], False).print(settling(), "-", "-", None)


def test_an_unreadable_input_is_named_and_the_rest_keep_distinct_ids(segment):
    Path("calls/a/bad.wav").write_text("not audio")
    shutil.copy("calls/a/x.flac", "calls/a/x.wav")
    result = segment("--format", "rttm", "gone.wav", "calls", "calls/b/x.flac", status=1)
    assert "gone.wav" in result.err and "bad.wav" in result.err
    ids = [line.split()[1] for line in result.out.splitlines()]
    assert len(ids) == len(set(ids)) == 3 and ids[-1] == "b_x"


def test_lines_name_their_file_and_channel(segment, stored):
    each = ("--channel", "each", "-")
    records = map(json.loads, segment("--format", "jsonl", *each, piped=stored / "stereo.wav").out.splitlines())
    assert [(one["file"], one["channel"], one["language"]) for one in records] == [("-", 0, "cmn"), ("-", 1, "eng")]
    rows = [line.split() for line in segment("calls").out.splitlines()]
    assert [row[:2] for row in rows] == [["file", "channel"], ["calls/a/x.flac", "all"], ["calls/b/x.flac", "all"]]


def test_files_go_beside_the_audio_and_never_over_corrections(segment):
    Path("calls/a/x.eaf").write_text("corrected")
    result = segment("--format", "eaf", "calls")
    assert "kept calls/a/x.eaf" in result.err and not result.out
    assert Path("calls/a/x.eaf").read_text() == "corrected"
    assert tiers("calls/b/x.eaf") == {"language": ["eng"]}
    assert "--output-dir" in segment("--format", "eaf", "-", "calls", status=1).err


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    creation = OutputDirectory(tmp_path).create_file(tmp_path / "a", make_unique_identity())
    with pytest.raises(TonelidError, match="kept"), creation as new:
        new.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_an_output_dir_mirrors_the_folders(segment):
    segment("--format", "rttm", "--output-dir", "out", "calls")
    assert written("*.rttm") == ["out/a/x.rttm", "out/b/x.rttm"]
    assert Path("out/b/x.rttm").read_text().split()[7] == "eng"


def test_each_channel_has_a_tier_and_elan_can_find_the_audio(segment, stored):
    audio = Path(shutil.copy(stored / "stereo.wav", "é & #1 50%.wav"))
    segment("--format", "eaf", "--channel", "each", "--output-dir", "out", audio)
    path = Path("out/é & #1 50%.eaf").resolve()
    assert tiers(path) == {"language-ch0": ["cmn"], "language-ch1": ["eng"]}
    [media] = Eaf(str(path)).media_descriptors
    assert (media["MEDIA_URL"], media["RELATIVE_MEDIA_URL"]) == (f"file://{audio.resolve()}", f"../{audio}")
    Path("grid").write_text(segment("--format", "textgrid", "--channel", "each", audio).out)
    assert textgrid.openTextgrid("grid", False).tierNames == ("language-ch0", "language-ch1")


def test_utterances_and_standard_input_give_clips(segment, stored):
    Path("data").mkdir()
    for name, line in {"wav.scp": "r calls/b/x.flac", "segments": "u r 0.2 4", "utt2spk": "u s"}.items():
        Path("data", name).write_text(f"{line}\n")
    odd = shutil.copy("calls/b/x.flac", os.fsdecode(b"caf\xe9.flac"))
    segment("--clips", "clips", "--format", "jsonl", "data", odd, "-", piped=stored / "cmn.flac")
    names = [name.split("-")[0] for name in written("*.wav")]
    assert names == ["clips/cmn/stdin", f"clips/eng/{Path(odd).stem}", "clips/eng/u"]


def test_clips_hold_exactly_their_spans_and_stay_in_their_folder(tmp_path):
    samples = np.random.default_rng(0).integers(-9999, 9999, 121 * 16000, dtype=np.int16)
    channel = Channel(None, [*SPANS, Segment(120.5, 121.01, "../up", 1)], 121, lambda: Recording(samples, 16000))
    (kept := tmp_path / "cmn/a-00000050-00009900.wav").parent.mkdir()
    kept.write_text("mine")
    cut_clips(OutputDirectory(tmp_path), make_unique_identity(), ["a"], [channel])
    assert kept.read_text() == "mine"
    for name, start, end in (("eng/a-00009900-00012025", 99, 120.25), ("%2E.%2Fup/a-00012050-00012101", 120.5, 121)):
        clip = soundfile.read(tmp_path / f"{name}.wav", dtype="int16")[0]
        np.testing.assert_allclose(clip, samples[int(start * 16000) : int(end * 16000)], atol=1)


def test_the_page_holds_its_audio_in_time_and_keeps_names_as_text():
    samples = np.r_[np.zeros(32000), 0.5 * np.sin(np.arange(32000) / 5)]
    spans = [Segment(0, 3, "<i>", 1), Segment(3, 4, "unknown", 1)]
    html = "".join(page("<b>.wav", [Channel(None, spans, 4, lambda: Recording(samples, 16000))], {"<i>": '"<u>'}))
    assert "&lt;b&gt;.wav" in html and not re.search("<[biu]>|https?:", html)
    assert re.findall(r"<td>([\d.]+)%", html) == ["75.0", "25.0"]
    [audio] = re.findall('"text/plain">(.*?)<', html)
    heard = read_audio(io.BytesIO(base64.b64decode(audio)))
    assert np.argmax(abs(heard) > 0.2) / 16000 == pytest.approx(2, abs=0.02)


def list_files(directory):
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in Path(directory).rglob("[!.]*.*")}


def read_languages(directory):
    return {name: text.split()[7].decode() for name, text in list_files(directory).items()}


def test_namesakes_of_separate_runs_each_get_a_timeline(segment):
    for directories in (["calls/a"], ["calls/b"], ["calls/b", "calls/a"]):
        segment("--format", "rttm", "--output-dir", "out", *directories)
    assert read_languages("out") == {"x.rttm": "cmn", "b/x.rttm": "eng"}


def test_namesakes_beside_each_other_each_get_a_timeline(segment):
    segment("--format", "eaf", "calls/a")
    shutil.copy("calls/b/x.flac", "calls/a/x.wav")
    segment("--format", "eaf", "calls/a")
    assert {name: tiers(name)["language"] for name in written("*.eaf")} == {
        "calls/a/x.eaf": ["cmn"],
        "calls/a/x.wav.eaf": ["eng"],
    }


def test_changed_audio_replaces_only_an_unedited_timeline(segment, stored):
    command = ("--format", "rttm", "--output-dir", "out", "calls/a")
    segment(*command)
    shutil.copy(stored / "eng.flac", "calls/a/x.flac")
    segment(*command)
    assert read_languages("out") == {"x.rttm": "eng"}
    Path("out/x.rttm").write_text(Path("out/x.rttm").read_text().replace("eng", "fra"))
    shutil.copy(stored / "cmn.flac", "calls/a/x.flac")
    for _ in range(2):
        segment(*command)
        assert read_languages("out") == {"x.rttm": "fra", "a/x.rttm": "cmn"}


def test_clips_inside_the_input_are_not_cut_again(segment):
    first_output = segment("--clips", "calls/clips", "calls").out
    before = list_files("calls")
    assert len(before) == 4
    assert segment("--clips", "calls/clips", "calls").out == first_output
    assert list_files("calls") == before


def test_stale_clips_are_removed_and_namesakes_stay_apart(segment, stored):
    segment("--clips", "clips", "calls/a")
    Path("clips/cmn/notes.txt").write_text("mine")
    shutil.copy(stored / "eng.flac", "calls/a/x.flac")
    for directory in ("calls/a", "calls/b"):
        segment("--clips", "clips", directory)
    assert sorted(name.split("-")[0] for name in list_files("clips")) == ["cmn/notes.txt", "eng/b_x", "eng/x"]


def test_paths_of_a_list_are_segmented(segment):
    Path("list.txt").write_text("calls/a/x.flac\ncalls/b/x.flac\n")
    segment("--format", "rttm", "--output-dir", "out", "list.txt")
    assert read_languages("out") == {"a/x.rttm": "cmn", "b/x.rttm": "eng"}
    assert segment("list.txt").out.split()[:2] == ["file", "channel"]


def test_clips_and_timelines_share_a_directory(segment):
    for _ in range(2):
        segment("--format", "eaf", "--clips", "calls", "calls")
        assert written("*.eaf") == ["calls/a/x.eaf", "calls/b/x.eaf"]
        assert len(written("*.wav")) == 2


def test_each_link_to_a_file_gets_a_timeline(segment):
    Path("calls/a/y.flac").symlink_to("x.flac")
    segment("--format", "eaf", "calls/a")
    assert written("*.eaf") == ["calls/a/x.eaf", "calls/a/y.eaf"]


def test_recording_named_like_a_clip_is_segmented(segment):
    recording = shutil.copy("calls/a/x.flac", "calls/in-20240105-55512345.wav")
    assert "cmn" in segment("--clips", ".", recording).out
