"""Trials, and one system's answers to them: as text for Kaldi's tools, and as arrays for the report."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from tonelid.arrays import Arrays, save_arrays
from tonelid.backend.task import UNKNOWN
from tonelid.experiment.work import Work
from tonelid.files import numbered_lines, write_lines
from tonelid.model.decision import Decision

ARRAYS = ".npz"
Scores = dict[str, dict[str, float]]  # by trial, then by language


def write_answers(
    work: Work, system: str, name: str, decisions: Mapping[str, Decision], priors: Mapping[str, float] | None = None
) -> None:
    """A calibrated system has the `priors` of its answers."""
    trials = sorted(decisions)
    scores = {trial: dict(decisions[trial].scores) for trial in trials}
    arrays: Arrays = {"decisions": np.array([decisions[trial].language for trial in trials])}
    if priors:
        log_probabilities = -np.logaddexp(0, -np.array([[own[answer] for answer in priors] for own in scores.values()]))
        arrays["confidence"] = np.exp(log_probabilities.max(axis=1))
        arrays["log_likelihoods"] = log_probabilities - np.log(list(priors.values()))
        # Kept apart, so that the scores match the trials line for line.
        unknown = {trial: own.pop(UNKNOWN) for trial, own in scores.items()}
        arrays["unknown"] = np.array(list(unknown.values()))
        apart = {trial: {UNKNOWN: one} for trial, one in unknown.items()}
        write_scores(work.answers(system, name, f".{UNKNOWN}"), apart)
    arrays["scores"] = np.array([list(own.values()) for own in scores.values()])
    save_arrays(work.answers(system, name, ARRAYS), arrays)
    write_scores(work.answers(system, name), scores)
    write_lines(work.answers(system, name, ".decisions"), (f"{trial} {decisions[trial].language}" for trial in trials))


def write_trials(path: Path, languages: Mapping[str, str], targets: Sequence[str]) -> None:
    pairs = product(sorted(targets), sorted(languages.items()))
    write_lines(path, (f"{one} {trial} {'target' if own == one else 'nontarget'}" for one, (trial, own) in pairs))


def write_scores(path: Path, scores: Scores) -> None:
    trials = sorted(scores.items())
    languages = sorted({language for _, own in trials for language in own})
    write_lines(path, (f"{one} {trial} {own[one]:.8g}" for one in languages for trial, own in trials if one in own))


def read_scores(path: Path) -> Scores:
    scores: Scores = {}
    for _, line in numbered_lines(path):
        language, trial, score = line.split()
        scores.setdefault(trial, {})[language] = float(score)
    return scores
