"""Tone, stress and rhythm, as many measures of the F0 track and the broad classes."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Arrays, Bools, Floats, save_fields
from tonelid.backend.lda import fit_lda
from tonelid.backend.task import Task
from tonelid.features.extracted import Features
from tonelid.features.pitch_contour import FEATURE_NAMES, Cleaning, pitch_features
from tonelid.files import write_json
from tonelid.needs import F0
from tonelid.settings import Settings
from tonelid.streams.extractor import Extractor
from tonelid.streams.lda_stream import LdaStream, fit_in_rounds
from tonelid.streams.prosody.measures import ProsodyTrack, measure
from tonelid.streams.stream import StreamScores, TrainingSet

BY_LANGUAGE_NAME = "by_language.json"
_FULL_WEIGHT_SECONDS = 10  # the measures of less speech are mostly noise


def left_out_path(notes: Path, index: int) -> Path:
    return notes / "left_out" / f"{index}.npz"


class ProsodyStream(LdaStream):
    titles: ClassVar = {"prosody": "tone and rhythm"}
    needs = frozenset({F0})
    system = "prosody"
    stored_as = "prosody.npz"

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any]:
        return asdict(Cleaning.from_settings(settings))

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        items, languages, settings = training.items, training.task.languages, training.settings
        measures = [_measures(one, training.extractor, Cleaning.from_settings(settings)) for one in training.features]
        vectors = np.array([list(one.values()) for one in measures])
        weights = items.seconds.clip(max=_FULL_WEIGHT_SECONDS)

        # For the report: where each language lies, and how a language fares when it is left out of training.
        truth, places = items.truth(languages), {}
        for index, language in enumerate(languages):
            own, others = truth == index, (truth != index) & items.training
            means = np.ma.average(np.ma.masked_invalid(vectors[own]), axis=0, weights=weights[own])
            places[language] = dict(zip(measures[0], means.tolist(), strict=True))
            lda = fit_lda(vectors[others], truth[others], len(languages), settings.embedding_shrinkage, weights[others])
            save_fields(left_out_path(notes, index), lda)
        write_json(notes / BY_LANGUAGE_NAME, places)
        return {"prosody": fit_in_rounds(training, vectors, weights, path)["projection"]}

    def vector(self, features: Features) -> Floats:
        return np.array(list(self._measures(features).values()))

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        return {"prosody": self.lda_scores(features)["projection"]}

    def explain(self, features: Features, best: str, rival: str, weights: Mapping[str, float]) -> dict[str, Any]:
        cleaned, voiced = Cleaning(**self.options).of(features), self.extractor.recognisers.voiced_phones(features)
        return {"measures": with_paper_features(self._measures(features), cleaned, voiced)}

    def _measures(self, features: Features) -> dict[str, float]:
        return features.memo(_measures, lambda: _measures(features, self.extractor, Cleaning(**self.options)))


def _measures(features: Features, extractor: Extractor, cleaning: Cleaning) -> dict[str, float]:
    return frame_measures(features, extractor.recognisers.manners(features), cleaning)


def frame_measures(features: Features, manners: NDArray[np.str_], cleaning: Cleaning) -> dict[str, float]:
    vowel = manners == "vowel"
    return measure(ProsodyTrack(cleaning.of(features), features.level, vowel, ~vowel & (manners != "silence")))


def with_paper_features(measures: dict[str, float], cleaned: Floats, voiced_phones: int) -> dict[str, float | None]:
    five = pitch_features(cleaned, voiced_phones)
    values = [math.nan] * len(FEATURE_NAMES) if five is None else five.tolist()
    measures = dict(zip(FEATURE_NAMES, values, strict=True)) | measures
    return {name: None if math.isnan(value) else float(value) for name, value in measures.items()}
