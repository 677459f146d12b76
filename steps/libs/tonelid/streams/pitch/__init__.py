"""The first paper's tonal pre-classifier, as a stream."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tonelid.arrays import Arrays, Bools, Floats, load_fields, save_fields
from tonelid.backend.task import Task
from tonelid.features.extracted import Features
from tonelid.features.pitch_contour import FEATURE_NAMES, Cleaning, pitch_features
from tonelid.needs import F0
from tonelid.settings import Settings
from tonelid.streams.extractor import Extractor
from tonelid.streams.pitch.gmm import PitchGmm, fit_pitch_gmm
from tonelid.streams.stream import Stream, StreamScores, TrainingSet


class PitchStream(Stream):
    titles: ClassVar = {"pitch": "five pitch features"}
    needs = frozenset({F0})
    stored_as = "pitch.npz"

    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        super().__init__(folder, task, extractor, options)
        self._gmm = PitchGmm(**load_fields(self.path))

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any] | None:
        return asdict(Cleaning.from_settings(settings)) if task.has_gate else None

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        items, task, settings = training.items, training.task, training.settings
        found = [_five(one, training.extractor, Cleaning.from_settings(settings)) for one in training.features]
        features = np.array([np.full(len(FEATURE_NAMES), np.nan) if one is None else one for one in found])
        known = [target for target in task.targets if task.tonal[target] is not None]
        if settings.pitch_gmm_per == "language":
            group_of = {target: index for index, target in enumerate(known)}
            tonal = np.array([task.tonal[target] for target in known])
        else:
            group_of = {target: int(bool(task.tonal[target])) for target in known}
            tonal = np.array([False, True])
        groups, scores = np.array([group_of.get(language, -1) for language in items.languages]), np.zeros(len(found))
        for round_ in items.rounds():
            rows = round_.fitted_on & (groups >= 0) & ~np.isnan(features[:, 0])
            gmm = fit_pitch_gmm(
                features[rows], items.seconds[rows], groups[rows], tonal, items.lengths(), settings.pitch_gaussians
            )
            for row in np.flatnonzero(round_.scored):
                scores[row] = gmm.tonal_score(found[row], items.seconds[row])
        save_fields(path, gmm)
        return {"tonal": scores}

    @classmethod
    def held_out(cls, fitted: Arrays, task: Task) -> StreamScores:
        """Tonal scores [...] as scores [..., language]. The GMMs' ratios have wild tails, which arcsinh tames."""
        signs = [{True: 0.5, False: -0.5, None: 0.0}[task.tonal[language]] for language in task.languages]
        return {"pitch": np.multiply.outer(np.arcsinh(fitted["tonal"]), signs)}

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        return self.held_out({"tonal": np.array(self.tonal_score(features))}, self.task)

    def tonal_score(self, features: Features) -> float:
        """Above 0 is tonal."""
        five = partial(_five, features, self.extractor, Cleaning(**self.options))
        return features.memo(self, lambda: self._gmm.tonal_score(five(), features.seconds) if features.seconds else 0.0)


def _five(features: Features, extractor: Extractor, cleaning: Cleaning) -> Floats | None:
    return pitch_features(cleaning.of(features), extractor.recognisers.voiced_phones(features))
