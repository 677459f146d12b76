"""The decoder and the re-estimation, against hmmlearn's own."""

import itertools

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM

from tonelid.features.gaussians import with_squares
from tonelid.hmm import estimation, training
from tonelid.hmm.recogniser import Recogniser


def random_recogniser(seed, units=5, states=3, gaussians=4, size=6, spread=1.0):
    rng = np.random.default_rng(seed)
    return Recogniser(
        units=("sil", *"abcdefgh"[: units - 1]),
        weights=rng.dirichlet(np.ones(gaussians), (units, states)),
        means=spread * rng.normal(size=(units, states, 1, size))
        + rng.normal(size=(units, states, gaussians, size)) / 2,
        variances=rng.uniform(0.5, 2, (units, states, gaussians, size)),
        stay=rng.uniform(0.4, 0.8, (units, states)),
    )


def as_hmmlearn(recogniser):
    """The whole phone loop as one GMMHMM."""
    units, states, gaussians, size = recogniser.means.shape
    model = GMMHMM(units * states, gaussians, init_params="")
    model.startprob_ = np.tile(np.eye(states)[0], units) / units
    stay = recogniser.stay.ravel()
    onward = np.eye(units * states, k=1)
    onward[states - 1 :: states] = model.startprob_
    model.transmat_ = np.diag(stay) + (1 - stay[:, None]) * onward
    model.weights_ = recogniser.weights.reshape(-1, gaussians)
    model.means_ = recogniser.means.reshape(-1, gaussians, size)
    model.covars_ = recogniser.variances.reshape(-1, gaussians, size)
    return model


@pytest.mark.parametrize("seed", range(4))
def test_decoder_finds_hmmlearns_path(seed):
    recogniser = random_recogniser(seed)
    reference = as_hmmlearn(recogniser)
    observations, _ = reference.sample(700, random_state=seed)
    _, path = reference.decode(observations)
    starts = np.flatnonzero((path % 3 == 0) & (np.diff(path, prepend=-1) != 0))
    squared = with_squares(observations.astype(np.float32))
    tokens = recogniser.decode(squared)
    assert tokens.starts.tolist() == starts.tolist()
    assert tokens.units.tolist() == (path[starts] // 3).tolist()
    scores = recogniser.state_scores(squared).reshape(700, -1)
    np.testing.assert_allclose(scores, reference._compute_log_likelihood(observations), atol=1e-3)


def test_vectorised_statistics_are_hmmlearns(monkeypatch):
    recogniser = random_recogniser(0, units=1)
    observations, _ = as_hmmlearn(recogniser).sample(400, random_state=0)
    segments = estimation.UnitSpans(np.zeros(20, int), np.arange(0, 400, 20), np.arange(20, 401, 20))
    for _ in range(30):  # hmmlearn centres on the old means and we on the new, which agree at convergence
        recogniser = estimation.reestimate(recogniser, observations, segments)
    fast = estimation.reestimate(recogniser, observations, segments)
    monkeypatch.delattr(estimation._UnitHmm, "_accumulate_sufficient_statistics")
    plain = estimation.reestimate(recogniser, observations, segments)
    for name in ("weights", "means", "stay"):
        np.testing.assert_allclose(getattr(fast, name), getattr(plain, name), atol=1e-8)
    np.testing.assert_allclose(fast.variances, plain.variances, rtol=0.02)


def test_a_rare_unit_stays_finite():
    recogniser = random_recogniser(1, units=2)
    observations = np.random.default_rng(0).normal(size=(50, 6))
    observations[:3] = 1
    trained = estimation.reestimate(recogniser, observations, estimation.UnitSpans(*np.array([[0], [0], [3]])))
    assert np.isfinite(trained.means).all()
    assert trained.variances.min() > 0.1


def test_flat_start_learns_where_the_phones_are():
    rng = np.random.default_rng(0)
    centres = dict(zip(["sil", *"abcd"], 3 * rng.normal(size=(5, 6)), strict=True))
    texts = [[list(rng.permutation(list("abcd"))[:3])] * 2 for _ in range(40)]
    truths = [
        [
            symbol
            for symbol in ["sil", *first, *["sil"] * (index % 2), *second, "sil"]
            for _ in range(rng.integers(4, 12))
        ]
        for index, (first, second) in enumerate(texts)
    ]
    utterances = [np.array([centres[s] for s in truth]) + rng.normal(size=(len(truth), 6)) for truth in truths]
    recogniser = training.train_from_text(utterances, texts, training.Shape(3, 2, 8))
    found = [
        symbol
        for observations, words in zip(utterances, texts, strict=True)
        for symbol, start, end in training.align(recogniser, observations, words)
        for _ in range(start, end)
    ]
    assert np.mean(np.array(found) == list(itertools.chain(*truths))) > 0.95
