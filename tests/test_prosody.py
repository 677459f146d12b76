"""The prosodic measures, the gates, and `tonelid prosody`."""

import json

import numpy as np
import pytest

from recipe_helpers import results, table, tonelid
from tonelid.audio.recording import Recording
from tonelid.backend.gate import branch_languages, class_scores, groupings
from tonelid.backend.task import Task
from tonelid.features.passages import spoken_passages
from tonelid.model.speech_model import SpeechModel
from tonelid.streams.prosody.measures import ProsodyTrack, measure


def track(vowels=(6, 12), consonants=(5, 10), repeats=40, rise=2.0, base=120, gain=0):
    """Syllables of alternating lengths, in 10 ms frames, whose vowels rise by `rise` semitones."""
    parts = [
        (kind, length) for pair in zip(consonants, vowels, strict=True) for kind, length in enumerate(pair)
    ] * repeats
    vowel = np.concatenate([np.full(length, kind, bool) for kind, length in parts])
    semitones = np.concatenate([np.linspace(-rise / 2, rise / 2, length) for _, length in parts])
    return ProsodyTrack(vowel * base * 2 ** (semitones / 12), gain + 20.0 * vowel, vowel, ~vowel)


def test_rhythm_against_worked_values():
    found = measure(track())
    expected = {"percent_v": 100 * 18 / 33, "delta_c": 25, "varco_v": 100 / 3, "npvi_v": 200 / 3, "rpvi_c": 50}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_rises_and_falls_differ():
    assert measure(track(rise=3))["syllable_rise_p50"] > 0.5 > -0.5 > measure(track(rise=-3))["syllable_rise_p50"]


@pytest.mark.parametrize("change", [{"base": 250}, {"rise": 8.0}, {"repeats": 160}, {"gain": -30}])
def test_measures_ignore_the_speaker_the_length_and_the_level(change):
    plain, changed = measure(track(rise=4.0)), measure(track(**{"rise": 4.0} | change))
    # A track this regular has nothing slower than its syllables, and they are all alike, so the slow bands
    # and the correlations between syllables hold only rounding and edges.
    for name in [name for name in plain if not name.startswith(("band3", "band4")) and "_with_" not in name]:
        assert changed[name] == pytest.approx(plain[name], rel=0.1, abs=0.1), name


def test_too_little_speech_gives_nan_under_the_same_names():
    nothing = np.zeros(30, bool)
    found = measure(ProsodyTrack(np.zeros(30), np.zeros(30), nothing, nothing))
    assert list(found) == list(measure(track()))
    assert np.isnan(found["npvi_v"])


def test_empty_cells_of_the_language_table_leave_a_language_unclassed():
    tonal = {"cmn": True, "eng": False, "spa": False, "pol": False, "xxx": None}
    task = Task(tuple(tonal), (), tonal, {"cmn": "syllable", "eng": "stress", "spa": "syllable"})
    classes = groupings(task)
    assert classes["rhythm"] == {"cmn": "tonal", "eng": "stress-timed", "spa": "syllable-timed"}
    scores = class_scores(task, np.log([4, 1, 2, 3, 99]), classes["tone"])
    assert np.exp(scores["tonal"]) == pytest.approx(0.4)
    assert branch_languages(task, True).tolist() == [True, False, False, False, True]


def test_the_report_compares_the_gates(demo):
    figures = results(demo)
    soft, none, hard, oracle = (
        figures[f"fused{gate}", "test_3s", "accuracy"][0] for gate in ("", "-no-gate", "-hard-gate", "-oracle-gate")
    )
    assert soft >= none - 0.03
    assert oracle >= hard
    assert figures["prosody", "test_10s", "tonal_accuracy"][0] > 0.8
    assert ("prosody", "test_10s", "left_out_tonal_accuracy") in figures
    assert (demo / "exp/plots/prosody_space.png").exists()


def test_a_wrong_hard_gate_is_fatal_and_a_wrong_soft_one_is_not(demo, monkeypatch):
    model = SpeechModel(demo / "exp/model")
    sources, languages = (table(demo / "data/test" / name) for name in ("wav.scp", "utt2lang"))
    recording = Recording(demo / next(sources[name] for name in sources if languages[name] == "eng"))
    streams = model.extractor.extract(spoken_passages(recording), model.needs())
    monkeypatch.setattr(model, "class_scores", lambda *_: {"tonal": np.log(0.9)})
    assert model.decide(streams, "fused-hard-gate").language != "eng"
    assert model.decide(streams, "fused").language == "eng"


def test_the_prosody_command(demo, tmp_path):
    file = next(iter(table(demo / "data/test/wav.scp").values()))
    found = json.loads(tonelid("prosody", "--model", demo / "exp/model", "--format", "json", file, cwd=tmp_path).stdout)
    assert sum(found["classes"]["tone"].values()) == pytest.approx(1)
    assert 20 < found["measures"]["percent_v"] < 80
    assert (tmp_path / found["plot"]).read_bytes().startswith(b"\x89PNG")
