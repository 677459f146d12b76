"""An ergodic HMM as a language model over tokens, after House and Neuburg."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from tonelid.arrays import Floats, Ints

_ITERATIONS = 40
_MOST_TOKENS = 40_000
_PRIOR = 1.1  # a tenth of a count for everything, so that nothing is impossible


class ErgodicHmm(NamedTuple):
    start: Floats
    transitions: Floats
    emissions: Floats  # [state, token]

    def log_likelihood(self, tokens: Ints) -> float:
        return float(_forward(self.start, self.transitions, self.emissions, tokens))


def fit_ergodic(sequences: Sequence[Ints], vocabulary_size: int, states: int) -> ErgodicHmm:
    from hmmlearn.hmm import CategoricalHMM  # slow to import, and identify never fits

    # Trials are cuts of running speech, so the training text is one long cut too.
    text = np.concatenate(sequences)
    pieces = np.array_split(text, max(len(text) // 500, 1))
    text = np.concatenate(pieces[:: -(-len(text) // _MOST_TOKENS)])
    hmm = CategoricalHMM(
        states,
        n_features=vocabulary_size,
        transmat_prior=_PRIOR,
        emissionprob_prior=_PRIOR,
        n_iter=_ITERATIONS,
        tol=1e-5 * len(text),
        params="te",
        init_params="",
        implementation="scaling",
    )
    # From a random start, states take long to tell tokens apart. Here each begins with a favourite, commonest first.
    generator, counts = np.random.default_rng(0), np.bincount(text, minlength=vocabulary_size)
    favourites = np.resize(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)], states)
    hmm.emissionprob_ = 0.9 * np.eye(vocabulary_size)[favourites] + 0.1 * generator.dirichlet(counts + 1.0, states)
    hmm.transmat_, hmm.startprob_ = generator.dirichlet(np.ones(states), states), np.full(states, 1 / states)
    hmm.fit(text[:, None])
    return ErgodicHmm(hmm.get_stationary_distribution(), hmm.transmat_, hmm.emissionprob_)


@numba.njit(cache=True, nogil=True)
def _forward(start: Floats, transitions: Floats, emissions: Floats, tokens: Ints) -> float:
    """hmmlearn's `score`, without its checks at every call, which cost more than a short trial does."""
    total, predicted = 0.0, start.copy()
    for token in tokens:
        joint = predicted * emissions[:, token]
        evidence = joint.sum()
        total += np.log(evidence)
        predicted[:] = 0
        for state in range(len(start)):
            for following in range(len(start)):
                predicted[following] += joint[state] / evidence * transitions[state, following]
    return total
