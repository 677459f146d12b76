import numpy as np
import pytest

from tonelid.features.f0 import track_f0
from tonelid.features.pitch_contour import Cleaning, pitch_features
from tonelid.streams.pitch.gmm import fit_pitch_gmm

CLEANING = Cleaning(min_voiced_ms=100, c1=0.6, c2=1.6, median=5)
GAP = np.zeros(5)


def voice(f0, level=0.1):
    phase = 2 * np.pi * np.cumsum(np.repeat(f0, 160)) / 16000
    return (level * sum(np.sin(k * phase) / k for k in range(1, 8))).astype(np.float32)


@pytest.mark.parametrize("level", [0.5, 0.001])
def test_tracker_follows_a_glide_at_any_level(level):
    truth = np.linspace(110, 220, 100)
    found = track_f0(voice(truth, level), 60, 450)
    assert len(found) == 100
    np.testing.assert_allclose(found[5:-5], truth[5:-5], rtol=0.03)


def test_tracking_does_not_depend_on_earlier_calls():
    samples = voice(np.linspace(200, 120, 80))
    first = track_f0(samples, 60, 450)
    track_f0(samples[:1001], 60, 450)
    assert (track_f0(samples, 60, 450) == first).all()


def test_features_of_a_known_contour():
    rise, level = np.linspace(100, 120, 21), np.full(19, 110.0)
    features = pitch_features(CLEANING.apply(np.r_[GAP, rise, GAP, level]), voiced_phones=4)
    np.testing.assert_allclose(features, [20 / (110 * 40), rise.std() / (110 * 4), 110, 40, 4])


def test_cleaning_drops_short_and_outlying_segments_and_smooths():
    spiked = np.full(60, 100.0)
    spiked[30] = 130
    cleaned = CLEANING.apply(np.r_[np.full(9, 100), GAP, spiked, GAP, np.full(10, 250), GAP, np.full(10, 100)])
    assert cleaned.tolist() == [0] * 14 + [100] * 60 + [0] * 20 + [100] * 10


def test_nothing_voiced_gives_no_features():
    assert pitch_features(CLEANING.apply(np.zeros(50)), voiced_phones=3) is None


def test_gmm_uses_covariance_and_allows_for_length():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1], 200)
    features = rng.normal(size=(400, 5)) + np.array([0, 0, 100, 300, 30])
    features[:, 1] = np.where(groups, 1, -1) * features[:, 0] + rng.normal(size=400) / 10  # the means are equal
    gmm = fit_pitch_gmm(features, np.full(400, 3.0), groups, np.array([False, True]), np.array([3.0]), 1)
    score = gmm.tonal_score(np.array([1, 1, 100, 300, 30.0]), 3)
    assert score > 0 > gmm.tonal_score(np.array([1, -1, 100, 300, 30.0]), 3)
    assert gmm.tonal_score(np.array([1, 1, 100, 600, 60.0]), 6) == pytest.approx(score)
