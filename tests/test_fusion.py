"""Fusion on simulated scores, whose true probabilities are known to exist."""

import numpy as np
import pytest

from tonelid.backend.calibration import fit_fusion
from tonelid.backend.fusion import Evidence, log_odds, open_set
from tonelid.backend.metrics import calibration_error

LANGUAGES = 6


def simulate(seed, count=18000):
    """A useful stream whose noise falls with the length, and a useless one."""
    rng = np.random.default_rng(seed)
    truth, seconds, rows = rng.integers(LANGUAGES, size=count), rng.choice([1.0, 3, 10], count), np.arange(count)
    useful = np.eye(LANGUAGES)[truth] + rng.normal(size=(count, LANGUAGES)) / np.sqrt(seconds)[:, None]
    scores = np.stack([useful, 100 * rng.normal(size=useful.shape)], axis=1)
    known = np.ones((3, count, LANGUAGES), bool)
    known[1, rows, (truth + 1) % LANGUAGES] = known[2, rows, truth] = False
    return [Evidence(scores, seconds, mask) for mask in known], truth


@pytest.fixture(scope="module")
def fusion():
    evidence, truth = simulate(0)

    def of_rows(rows):
        return tuple(Evidence(*(field[rows] for field in own)) for own in evidence)

    return fit_fusion(["useful", "noise"], of_rows, truth, np.ones(len(truth)))


@pytest.mark.parametrize("seconds", [1, 3, 10])
def test_probabilities_are_right_at_each_length(fusion, seconds):
    (_, familiar, new), truth = simulate(1)
    is_new = np.arange(len(truth)) % 4 == 0
    mixed = familiar._replace(known=np.where(is_new[:, None], new.known, familiar.known))
    priors = np.ones(LANGUAGES)
    posteriors = np.exp(open_set(fusion.log_likelihoods(mixed), priors, 0.25 * 5 / (6 - 0.25)))[
        mixed.seconds == seconds
    ]
    right = posteriors.argmax(axis=1) == np.where(is_new, LANGUAGES, truth)[mixed.seconds == seconds]
    assert calibration_error(posteriors.max(axis=1), right).value < 0.05
    assert right.mean() > {1: 0.3, 3: 0.45, 10: 0.75}[seconds]


def test_a_useless_stream_gets_no_weight(fusion):
    useful, noise = np.abs(fusion.contributions(simulate(1)[0][0])).mean(axis=(0, 2))
    assert noise < 0.03 * useful


def test_open_set_against_worked_values():
    likelihoods = np.log([[4.0, 2.0, 7.0]])  # the third is a non-target, and a new language has 1
    expected = np.array([0.375 * 4, 0.375 * 2, 0, 0.25 * (7 + 1) / 2])
    np.testing.assert_allclose(np.exp(open_set(likelihoods, np.array([1.0, 1, 0]), 0.25)), [expected / expected.sum()])


def test_log_odds_do_not_saturate():
    np.testing.assert_allclose(log_odds(np.array([0.0, -200.0])), [200, -200])
