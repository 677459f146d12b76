"""What every method of the Python interface accepts, and what the commands may write."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tonelid
from tonelid.audio.recording import Recording, read_audio
from tonelid.model import editing
from tonelid.workers import _forking_is_safe

INPUT_FORMS = {
    "bytes": lambda path, samples: (path.read_bytes(),),
    "file": lambda path, samples: (io.BytesIO(path.read_bytes()),),
    "bytes row": lambda path, samples: ({"bytes": path.read_bytes(), "path": "absent.flac"},),
    "path row": lambda path, samples: ({"bytes": None, "path": str(path)},),
    "array row": lambda path, samples: ({"array": samples, "sampling_rate": 16000},),
    "pair": lambda path, samples: ((samples, 16000),),
    "channels first": lambda path, samples: (samples[None], 16000),
    "stereo pair": lambda path, samples: ((np.stack([samples, samples]), 16000),),
}


@pytest.fixture(scope="module")
def identifier(stored):
    return tonelid.Identifier(stored / "speech")


@pytest.fixture(scope="module")
def speech(stored):
    return {language: read_audio(stored / f"{language}.flac") for language in ("cmn", "eng")}


@pytest.mark.parametrize("form", INPUT_FORMS)
def test_every_method_takes_every_input(identifier, stored, speech, tmp_path, form):
    path = stored / "eng.flac"

    def make_arguments():
        return INPUT_FORMS[form](path, speech["eng"])

    def make_item():
        arguments = make_arguments()
        return arguments if len(arguments) > 1 else arguments[0]

    for method in (identifier.identify, identifier.segment, identifier.explain, identifier.prosody):
        assert method(*make_arguments()) == method(path)
    assert list(identifier.identify_many([make_item()], workers=1)) == [identifier.identify(path)]
    assert tonelid.enroll(identifier, "en-US", [make_item()], tmp_path / "model") == "eng"


@pytest.mark.parametrize(
    ("source", "message"),
    [(None, "got NoneType"), ({"audio": 1}, "got the keys"), (b"", "empty"), ([0.0, 0.1, 0.2], "needs its rate")],
)
def test_unusable_input_names_the_cause(identifier, source, message):
    with pytest.raises(tonelid.TonelidError, match=message):
        identifier.identify(source)


def test_min_probability_applies_to_timelines(identifier, speech):
    [segment] = identifier.segment(speech["cmn"], 16000)
    for threshold, expected in ((segment.probability, "cmn"), (1, "unknown")):
        policy = tonelid.Policy(min_probability=threshold)
        assert [item.language for item in identifier.segment(speech["cmn"], 16000, policy=policy)] == [expected]
    live = identifier.live_segments(Recording(speech["cmn"], 16000), tonelid.Policy(min_probability=1))
    assert {item.language for item in live} == {"unknown"}


def test_simultaneous_channels_in_two_languages_are_both_reported(identifier, speech, run_in_process):
    samples = np.c_[speech["cmn"][:64000], speech["eng"][:64000]]
    for options in ({}, {"first_seconds": 3}):
        decision = identifier.identify(samples, 16000, **options)
        assert decision.shares == pytest.approx({"cmn": 0.5, "eng": 0.5}, abs=0.1)
        assert "0 is cmn, 1 is eng" in decision.warning
    assert identifier.explain(samples, 16000).decision.shares.keys() == {"cmn", "eng"}
    assert {(item.channel, item.language) for item in identifier.segment(samples, 16000)} == {(0, "cmn"), (1, "eng")}
    soundfile.write("dual.wav", samples, 16000)
    for language in speech:
        assert " yes " in run_in_process("identify", "--contains", language, "dual.wav").stdout
    assert run_in_process("segment", "--format", "eaf", "dual.wav").stdout.count('TIER_ID="language-ch') == 2


def test_channels_in_one_language_give_a_plain_decision(identifier, speech):
    samples = np.c_[np.r_[speech["eng"], 0 * speech["eng"]], np.r_[0 * speech["eng"], speech["eng"]]]
    decision = identifier.identify(samples, 16000)
    assert (decision.language, decision.shares, decision.warning) == ("eng", {}, None)
    assert decision.speech_seconds == pytest.approx(
        identifier.identify(samples.mean(axis=1), 16000).speech_seconds, 0.1
    )
    assert {segment.channel for segment in identifier.segment(samples, 16000)} == {None}


def test_channels_that_differ_only_later_are_both_reported(identifier, speech):
    english, mandarin = (np.resize(speech[language], 160_000) for language in ("eng", "cmn"))
    samples = np.c_[np.tile(english, 4), np.r_[english, english, mandarin, mandarin]]
    assert "0 is eng, 1 is" in identifier.identify(samples, 16000).warning
    assert (1, "cmn") in {(segment.channel, segment.language) for segment in identifier.segment(samples, 16000)}


def test_multitrack_recording_with_default_surround_layout_keeps_its_languages(identifier, speech, tmp_path):
    samples = np.zeros((64000, 6))
    samples[:, 0] = speech["cmn"][:64000]
    samples[:, 2] = speech["eng"][:64000]
    soundfile.write(tmp_path / "tracks.flac", samples, 16000)
    assert "0 is cmn, 2 is eng" in identifier.identify(tmp_path / "tracks.flac").warning


def test_contains_reports_damage_and_duration(run_in_process, speech):
    soundfile.write("cut.wav", np.tile(speech["eng"], 2), 16000)
    Path("cut.wav").write_bytes(Path("cut.wav").read_bytes()[: 44 + 4 * 32000])
    record = json.loads(run_in_process("identify", "--contains", "eng", "--format", "jsonl", "cut.wav").stdout)
    assert (record["answer"], record["duration"]) == ("yes", 4)
    assert "cut short" in record["warning"]


@pytest.mark.parametrize(
    ("text", "label", "name"), [("sq", "sqi", "Albanian"), ("Upper Sorbian", "hsb", "Upper Sorbian")]
)
def test_enroll_names_new_language_and_warns_of_known_speech(identifier, speech, tmp_path, capsys, text, label, name):
    assert tonelid.enroll(identifier, text, [(speech["eng"], 16000)] * 3, tmp_path / "model") == label
    assert "100% of this speech as eng (English)" in capsys.readouterr().err
    assert tonelid.Identifier(tmp_path / "model").model.name_of(label) == name


def test_enroll_warns_only_if_speech_is_another_language(identifier, stored, tmp_path, capsys):
    for clip, is_expected in (("eng.flac", False), ("cmn.flac", True)):
        tonelid.enroll(identifier, "eng", [stored / clip], tmp_path / clip)
        assert ("confidently" in capsys.readouterr().err) == is_expected


def test_second_of_two_concurrent_enrollments_is_refused(identifier, stored, tmp_path, monkeypatch):
    write_manifest = editing.write_manifest

    def write_after_rival_finishes(*arguments):
        monkeypatch.setattr(editing, "write_manifest", write_manifest)
        tonelid.keep_languages(identifier, ["cmn"], tmp_path / "model")
        write_manifest(*arguments)

    monkeypatch.setattr(editing, "write_manifest", write_after_rival_finishes)
    with pytest.raises(tonelid.TonelidError, match="exists already"):
        tonelid.enroll(identifier, "eng", [stored / "eng.flac"], tmp_path / "model")
    assert list(tmp_path.iterdir()) == [tmp_path / "model"]
    assert tonelid.Identifier(tmp_path / "model").targets == ("cmn",)


def test_prosody_replaces_only_its_own_plot(run_in_process):
    Path("eng.f0.png").write_text("mine")
    for _ in range(2):
        assert "eng-2.f0.png" in run_in_process("prosody", "eng.flac").stdout
    shutil.copy("cmn.flac", "eng.wav")
    assert "eng-3.f0.png" in run_in_process("prosody", "eng.wav").stdout
    run_in_process("prosody", "--plot", "eng-3.f0.png", "eng.flac")
    with pytest.raises(tonelid.TonelidError, match="another --plot"):
        run_in_process("prosody", "--plot", "eng.f0.png", "eng.flac")
    assert Path("eng.f0.png").read_text() == "mine"
    assert Path("eng-3.f0.png").read_bytes() == Path("eng-2.f0.png").read_bytes()


def test_unknown_model_error_lists_pretrained_models():
    with pytest.raises(tonelid.TonelidError, match="world, world-large, world-tiny"):
        tonelid.Identifier("tiny")


def test_macos_never_forks(monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "1")
    for platform, expected in (("linux", True), ("darwin", False)):
        monkeypatch.setattr(sys, "platform", platform)
        assert _forking_is_safe() == expected
