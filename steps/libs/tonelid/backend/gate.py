"""From the languages' prosodic likelihoods to classes of language, and from those to the gate."""

from collections.abc import Mapping

import numpy as np

from tonelid.arrays import Bools, Floats
from tonelid.backend.fusion import log_softmax
from tonelid.backend.task import NON_TONAL, TONAL, Task

_TONES: dict[bool | None, str] = {True: TONAL, False: NON_TONAL}


def groupings(task: Task) -> dict[str, dict[str, str]]:
    """The class of each language that has one, by tone and by rhythm. A grouping with a single class is left out."""
    found = {
        "tone": {label: _TONES.get(task.tonal[label]) for label in task.languages},
        "rhythm": {
            label: TONAL if task.tonal[label] else task.rhythm.get(label) and f"{task.rhythm[label]}-timed"
            for label in task.languages
        },
    }
    classed = {name: {label: kind for label, kind in own.items() if kind} for name, own in found.items()}
    return {name: own for name, own in classed.items() if len(set(own.values())) > 1}


def class_scores(
    task: Task, log_likelihoods: Floats, classes: Mapping[str, str], balanced: bool = False
) -> dict[str, float]:
    """Each class's log-probability. Every language is equally likely beforehand or, if `balanced`, every class."""
    names = sorted(set(classes.values()))
    members = [log_likelihoods[[classes.get(label) == name for label in task.languages]] for name in names]
    totals = np.array([np.logaddexp.reduce(own) - balanced * np.log(len(own)) for own in members])
    return dict(zip(names, log_softmax(totals).tolist(), strict=True))


def branch_languages(task: Task, tonal: bool | None) -> Bools:
    """Those that a branch keeps: the ones of its class or of unknown tone, or all if there is no branch."""
    return np.array([tonal is None or task.tonal[label] in (None, tonal) for label in task.languages])
