"""Fitting the cascade's thresholds, and sparing the encoder in stage 1."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from tonelid.backend.cascade import EARLY, SCOUT, Outcome, fit_last_threshold, fit_thresholds, sureness
from tonelid.backend.held_out import NO_FOLD, Item
from tonelid.data.trials import Piece
from tonelid.features.extracted import NO_FEATURES
from tonelid.stages import final_model
from tonelid.stages.chunks import from_nested, from_utterances, spared

SURENESS, WEIGHTS = np.linspace(0.5, 0.9999, 1000), np.ones(1000)


def wrong_below(probability):
    return Outcome(SURENESS, probability > SURENESS)


def test_each_step_stops_only_where_it_loses_little():
    faultless = dict.fromkeys([SCOUT, EARLY, "fused"], wrong_below(0))
    known = faultless | {SCOUT: wrong_below(0.96), EARLY: wrong_below(0.88)}
    assert fit_thresholds(known, faultless, WEIGHTS, 0.003) == {SCOUT: 0.96, EARLY: 0.9}
    assert fit_thresholds(known, faultless, WEIGHTS, 0.5)[SCOUT] == 0.8


def test_a_step_that_accepts_unseen_languages_is_not_used():
    faultless = dict.fromkeys([SCOUT, "fused"], wrong_below(0))
    assert fit_thresholds(faultless, faultless | {SCOUT: wrong_below(1)}, WEIGHTS, 0.003) == {}


def test_a_language_never_met_is_no_reason_to_stop():
    logs = np.log([[0.99, 0.01]] * 2)
    assert sureness(np.array([[5.0], [-5.0]]), logs) == pytest.approx([0.99, 0])


def test_the_larger_whisper_is_asked_only_where_it_helps():
    assert fit_last_threshold(wrong_below(0.7), wrong_below(0).wrong, WEIGHTS, 0) == pytest.approx(0.7, abs=0.001)


def windows(*values, steps=500):
    """Each window's vector is its value, and so is each of its frames."""
    return replace(
        NO_FEATURES,
        regions=np.array([[0, steps * len(values)]]),
        frames=np.repeat(values, steps // 2),
        window_steps=np.full(len(values), steps),
        vectors={"embedding": np.array(values)},
    )


def test_a_long_chunk_is_the_windows_that_lie_in_it():
    utterances, chunk = {"a": windows(1, 2, 3), "b": windows(4, 5)}, [Piece("a", 6000, 15000), Piece("b", 0, 4000)]
    features = from_utterances(chunk, utterances)
    assert features.vectors["embedding"].tolist() == [2, 3, 4]
    assert features.frames.tolist() == np.repeat([2, 3, 4], 250).tolist()
    assert from_utterances(chunk, {"a": utterances["a"]}) is None


def test_a_long_trial_is_made_only_of_trials_that_tile_it():
    first, second = [Piece("a", 0, 4000), Piece("b", 0, 6000)], [Piece("b", 6000, 16000)]
    shorter = {("a", 0): (first, windows(1)), ("b", 6000): (second, windows(2))}
    features = from_nested([first[0], Piece("b", 0, 16000)], shorter)
    assert (features.vectors["embedding"].tolist(), features.regions.tolist()) == ([1, 2], [[0, 500], [1000, 1500]])
    for other_audio in ([first[0], Piece("b", 0, 15000)], [first[0], Piece("c", 0, 16000)], [first[0]]):
        assert from_nested(other_audio, shorter) is None


def test_the_final_model_skips_a_test_clip_in_which_the_scout_found_no_speech(monkeypatch):
    scouts = {"heard": windows(1), "missed": NO_FEATURES}
    rows = [(Item("test", name, "eng", NO_FOLD, 0), replace(windows(1), scout=own)) for name, own in scouts.items()]
    monkeypatch.setattr(final_model, "load_split", lambda *_, **__: rows)
    monkeypatch.setattr(final_model, "read_task", lambda _: Mock(languages=["eng"]))
    items, _ = final_model._load_everything(Mock(settings=Mock(shared_corpora=())), vectors=True)
    assert [item.id for item in items.items] == ["heard"]


def test_no_utterance_or_short_trial_is_spared():
    items = [
        Item("set", f"{fold} {length} {number}", "eng", fold, length)
        for fold in (0, NO_FOLD)
        for length in (0, 3, 10, 30)
        for number in range(90)
    ]
    unheard = spared(items, degraded_share=0)
    assert {(item.trains, item.length) for item in unheard} == {(True, 3), (True, 10), (True, 30), (False, 30)}
    assert not any(item.trains for item in spared(items, degraded_share=1))
