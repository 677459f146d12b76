"""The tone classifier for any language: how it is fitted, and `tonelid prosody` with the ready model."""

import json
import runpy
import sys

import numpy as np
import pytest
import soundfile
from scipy.special import expit

import tonelid as api
from recipe_helpers import ROOT, call, tonelid
from test_world import clips, real, world  # noqa: F401
from tonelid import extras
from tonelid.arrays import load_fields
from tonelid.audio.recording import Recording
from tonelid.features.mfcc import MfccEncoder
from tonelid.model.explanation import TONE_CLASSIFIER
from tonelid.phonetics.espeak import Speaker, synthesise
from tonelid.streams.prosody.tone import ToneClassifier, acoustic_measures, encoder_name, tone_vector

TRAINING = runpy.run_path(str(ROOT / "local/train_tone.py"))
MEASURES = TRAINING["MEASURES"]
SENTENCE = "the north wind and the sun were arguing about which of them was the stronger when a traveller came along"


def made_up(seed, clue):
    """60 languages, each with its own place in the embedding. Only the last dimension may hold a clue to tone."""
    chance, languages = np.random.default_rng(seed), np.repeat(np.arange(60), 8)
    tonal, vectors = languages % 4 == 0, chance.normal(size=(480, MEASURES + 180)).astype(np.float32)
    vectors[:, MEASURES:] += chance.normal(size=(60, 180))[languages]
    vectors[:, -1] += clue * tonal
    vectors[::7, 3] = np.nan
    names = languages.astype(str)
    return TRAINING["Clips"](names, names, np.full(480, "one"), tonal, np.full(480, 10.0), vectors)


def test_a_clue_in_any_layer_carries_over_to_new_languages():
    classifier, new = TRAINING["fit"](made_up(0, clue=12)), made_up(1, clue=12)
    right = {view: (classifier.log_odds(new.vectors, new.seconds, view) > 0) == new.tonal for view in ("pitch", "both")}
    assert new.weights() @ right["both"] > 0.85 > 0.65 > new.weights() @ right["pitch"]


def test_knowing_the_training_languages_by_heart_gives_no_confidence():
    classifier, new = TRAINING["fit"](made_up(0, clue=0)), made_up(1, clue=0)
    assert np.abs(expit(classifier.log_odds(new.vectors, new.seconds, "both")) - 0.5).mean() < 0.15


def test_a_corpus_is_no_clue_to_tone():
    some = made_up(0, clue=0)
    some = some._replace(corpora=np.where(some.tonal & (np.arange(480) > 40), "mostly tonal", "other"))
    some.corpora[8:16] = "mostly tonal"
    for corpus in np.unique(some.corpora):
        rows = some.corpora == corpus
        assert np.average(some.tonal[rows], weights=some.weights()[rows]) == pytest.approx(0.5)


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    path, (samples, rate, _) = (
        tmp_path_factory.mktemp("tone") / "wind.wav",
        synthesise(SENTENCE, "eng", Speaker()),
    )
    soundfile.write(path, samples, rate)
    return path


def test_the_command_needs_no_training_and_an_edited_model_agrees(world, spoken, tmp_path):  # noqa: F811
    found = json.loads(tonelid("prosody", "--format", "json", spoken, cwd=tmp_path).stdout)
    assert found["classes"]["tone"]["tonal"] != found["classes"]["pitch alone"]["tonal"]
    assert 25 < found["measures"]["percent_v"] < 70
    assert 80 < found["measures"]["mean_f0"] < 130
    assert (tmp_path / found["plot"]).read_bytes().startswith(b"\x89PNG")
    tonelid("keep", "--languages", "de fr", "--output", tmp_path / "two")
    assert api.Identifier(tmp_path / "two").prosody(spoken).classes["tone"] == pytest.approx(found["classes"]["tone"])


def test_the_shipped_classifier_fits_the_ready_model_and_uses_pitch_with_others(world, spoken):  # noqa: F811
    classifier, features = ToneClassifier(**load_fields(TONE_CLASSIFIER)), world.prosodic_features(Recording(spoken))
    assert classifier.encoder == encoder_name(world.speech_model.extractor.frontend.encoder)
    assert len(tone_vector(features, embedding=False)) == MEASURES
    assert len(tone_vector(features)) == len(classifier.centre)
    by_pitch = world.prosody(spoken).classes["pitch alone"]["tonal"]
    assert classifier.tonal_probabilities(features, MfccEncoder(3800))["tone"] == pytest.approx(by_pitch, abs=1e-5)


def test_pauses_are_not_consonants(world, spoken):  # noqa: F811
    features = world.prosodic_features(Recording(spoken))
    features.f0[100:200], features.level[100:200] = 0, -90
    assert acoustic_measures(features)["delta_c"] < 100  # ms; a consonant of a second would double it


def test_silence_and_a_missing_extra_are_explained(world, spoken, monkeypatch):  # noqa: F811
    with pytest.raises(api.TonelidError, match="no speech"):
        world.prosody(np.zeros(32000), 16000)
    monkeypatch.setitem(extras.MODULES, "recipe", ("not_installed",))
    with pytest.raises(api.TonelidError, match="tonelid install recipe"):
        world.prosody(spoken)


def test_identify_loads_none_of_it(world, spoken):  # noqa: F811
    barred = ["tonelid.streams.prosody", *extras.MODULES["recipe"]]
    program = f"import sys; sys.modules.update(dict.fromkeys({barred}))\nfrom tonelid.cli.main import main; main()"
    assert spoken.name in call(sys.executable, "-c", program, "identify", spoken).stdout


@real
@pytest.mark.parametrize(("locale", "tone"), [("yo_ng", "tonal"), ("th_th", "tonal"), ("de_de", "non-tonal")])
def test_real_speech(world, locale, tone):  # noqa: F811
    assert world.prosody(clips(locale)[0]).classes["tone"][tone] > 0.7
