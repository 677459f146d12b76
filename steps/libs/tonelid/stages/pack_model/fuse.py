"""Stage 6: fit the calibrated systems, and see how they reject languages that are left out in turn."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np

from tonelid.arrays import Floats, Ints
from tonelid.backend.calibration import Conditions, fit_fusion, in_blocks
from tonelid.backend.cascade import EARLY, LATE, SCOUT, Outcome, fit_thresholds, sureness
from tonelid.backend.fusion import Evidence, Fusion, open_set
from tonelid.backend.held_out import HeldOut
from tonelid.backend.task import Task
from tonelid.data.languages import language_names, read_language_table
from tonelid.errors import TonelidError
from tonelid.settings import Settings

# Only it has met near neighbours. Fitted beside it, other streams win on the easier held-out trials, and hide it.
_JUDGES = (("world", "background"), ("scout world", "scout background"))
# A judge is fitted on left-out languages, and real strangers are more often near neighbours than those.
_NEIGHBOUR_DOUBT = 0.5
# Stopping at the first system that is sure picks the most credulous, above all about a language never met.
_STOPPING_DOUBT = 0.7


class HeldOutStreams:
    def __init__(self, task: Task, items: HeldOut, scores: Mapping[str, Floats]) -> None:
        """A stream's scores are [item, language], or have a first axis if they depend on who is left out."""
        self._task, self._items = task, items
        self._known = items.known(task.languages)
        self._scores = {name: np.broadcast_to(values, self._known.shape) for name, values in scores.items()}

    def describe_model(
        self, calibrated: Mapping[str, Sequence[str]], others: Iterable[str], settings: Settings
    ) -> dict[str, Any]:
        """Fit the calibrated systems, given by their streams, and return what every packed model says of itself."""
        task, truth = self._task, self._items.truth(self._task.languages)
        weights = self._items.weights(task.languages, settings.corpus_shares)
        if not weights.any():
            raise TonelidError(
                f"setting corpus_weights names none of the corpora: {' '.join(set(self._items.corpora))}"
            )

        @cache
        def fitted(streams: tuple[str, ...]) -> Fusion:
            fusion = fit_fusion(streams, partial(self.evidence, streams), truth, weights)
            judge = next((own for own in _JUDGES if set(own) <= set(streams)), streams)
            judged = fusion if judge == streams else replace(fusion, judge=fitted(judge), doubt=_NEIGHBOUR_DOUBT)
            return replace(judged, unfamiliar_scale=settings.unfamiliar_scale)

        fusions = {name: fitted(tuple(own)) for name, own in calibrated.items()}
        cheaper = [name for name in (SCOUT, EARLY, LATE) if name in fusions]
        fusions |= {name: replace(fusions[name], doubt=fusions[name].doubt + _STOPPING_DOUBT) for name in cheaper}
        outcomes = {name: self.outcomes(fusions[name], settings.unknown_prior) for name in [*cheaper, "fused"]}
        known, unseen = ({name: both[side] for name, both in outcomes.items()} for side in (0, 1))
        return {
            "input": settings.input,
            "synthetic": "demo" in settings.corpora,
            **asdict(task),
            "names": language_names(task.languages, read_language_table(settings.language_table)),
            "systems": [*(name for name in fusions if name not in cheaper), *others],  # the best first
            "cascade": fit_thresholds(known, unseen, weights, settings.cascade_loss) if settings.cascade_loss else {},
            "fusions": {name: fusion.describe() for name, fusion in fusions.items()},
            "unknown_prior": settings.unknown_prior,
            "training": self._recalls(fusions["fused"], settings.unknown_prior),
            "left_out_rejections": self._left_out_rejections(fusions["fused"], settings.unknown_prior),
        }

    def log_likelihoods(self, fusion: Fusion, condition: int = 0) -> Floats:
        """[item, language], under one of the `Conditions`: by default with no language left out."""
        every = np.arange(len(self._items.seconds))
        return in_blocks(lambda rows: fusion.log_likelihoods(self.evidence(fusion.streams, rows)[condition]), every)

    def outcomes(self, fusion: Fusion, unknown_prior: float) -> tuple[Outcome, Outcome]:
        """As the items are, and with their own language left out."""
        priors = np.isin(self._task.languages, self._task.targets).astype(float)
        truth = self._items.truth(self._task.languages)

        def outcome(condition: int, right: Ints | int) -> Outcome:
            logs = open_set(log_likelihoods := self.log_likelihoods(fusion, condition), priors, unknown_prior)
            return Outcome(sureness(log_likelihoods, logs), logs.argmax(axis=1) != right)

        return outcome(0, np.where(priors[truth], truth, len(priors))), outcome(2, len(priors))

    def _recalls(self, fusion: Fusion, unknown_prior: float) -> dict[str, dict[str, float]]:
        """Each language's speech, and how often it is named when held out."""
        items, languages = self._items, self._task.languages
        logs = open_set(self.log_likelihoods(fusion), np.ones(len(languages)), unknown_prior)
        right = logs.argmax(axis=1) == items.truth(languages)
        return {
            language: {
                "minutes": items.minutes(language),
                "recall": round(float(right[own].mean()), 4),
                "trials": int(own.sum()),
            }
            for language in languages
            for own in [(items.languages == language) & (items.cut_to == 0)]
        }

    def _left_out_rejections(self, fusion: Fusion, unknown_prior: float) -> dict[str, list[int]]:
        """For each length of chunk: the target items called unknown with their language left out, and all of them."""
        rejected = ~self.outcomes(fusion, unknown_prior)[1].wrong
        of_targets = np.isin(self._items.languages, self._task.targets)
        counted = of_targets & self._items.training
        groups = {
            str(length): rejected[counted & (self._items.cut_to == length)] for length in np.unique(self._items.cut_to)
        }
        return {name: [int(group.sum()), len(group)] for name, group in groups.items()}

    def evidence(self, streams: Sequence[str], rows: Ints) -> Conditions:
        scores = np.stack([self._scores[name][:, rows] for name in streams], axis=2)
        whole, familiar, new = map(Evidence, scores, [self._items.seconds[rows]] * 3, self._known[:, rows])
        return whole, familiar, new
