"""Refit the tone classifier that comes with the ready model, from the work directory of conf/world.conf."""

import argparse
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from tonelid.arrays import Bools, Floats, Ints, save_fields
from tonelid.backend.held_out import Item
from tonelid.backend.wccn import averaging
from tonelid.data.selection import spread
from tonelid.data.utterance_audio import audio_source
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.items import read_task
from tonelid.experiment.work import Work
from tonelid.features.extracted import Features
from tonelid.features.f0 import track_f0
from tonelid.features.frontend import Frontend
from tonelid.features.spectrum import HOP, power_spectrum
from tonelid.features.vad import band_level
from tonelid.model.explanation import TONE_CLASSIFIER
from tonelid.streams.prosody.tone import VIEWS, ToneClassifier, encoder_name, standardised, terms, tone_vector

TRAINING_CORPORA = ("fleurs", "commonvoice")  # VoxLingua107 is kept for testing
_MOST_CLIPS = 40  # of a language in a training corpus
_FULL_WEIGHT_SECONDS = 10
# The weight of the scatter between languages, and the penalty. At a weight of 1 this is ridge regression, which
# strains to fit every language, and so learns those that are unlike their class by heart.
_SETTINGS = ((0.05, 0.03), (0.2, 0.1), (1.0, 1.0))
_INNER_FOLDS = 5
MEASURES, _LAYERS = 122, 3  # a vector holds the measures, then the mean of each of the encoder's layers


class Clips(NamedTuple):
    """Only of languages whose tone is known."""

    ids: NDArray[np.str_]
    languages: NDArray[np.str_]
    corpora: NDArray[np.str_]
    tonal: Bools
    seconds: Floats
    vectors: Floats

    def where(self, kept: Bools) -> "Clips":
        return Clips._make(column[kept] for column in self)

    def weights(self) -> Floats:
        """Within a corpus the classes count equally, so that its sound is no clue, and so do a class's languages."""
        weights = self.seconds.clip(max=_FULL_WEIGHT_SECONDS)
        for corpus in np.unique(self.corpora):
            classes = [(self.corpora == corpus) & (self.tonal == tonal) for tonal in (False, True)]
            counts = [len(np.unique(self.languages[rows])) for rows in classes]
            for rows, count in zip(classes, counts, strict=True):
                cells = np.unique(self.languages[rows], return_inverse=True)[1]
                weights[rows] *= min(counts) / (count * np.bincount(cells, weights[rows])[cells])
        return np.asarray(weights / weights.sum(), dtype=np.float32)

    def language_folds(self, count: int) -> Ints:
        """Each fold has its share of the tonal languages."""
        order = sorted(set(zip(self.tonal, self.languages, strict=True)))
        fold_of = {language: place % count for place, (_, language) in enumerate(order)}
        return np.array([fold_of[language] for language in self.languages])


def with_pitch(work: Work, clips: Collection[tuple[Item, Features]]) -> Iterator[Features]:
    """The ready model caches no F0 or loudness, so they are taken from the audio, where it found speech."""
    source, settings = audio_source(work.data), work.settings
    for item, features in clips:
        audio = source(item.set, item.id)
        audio = audio - audio.mean()
        steps = np.concatenate([np.arange(*region) for region in features.regions])
        f0 = track_f0(audio[(HOP * steps[:, None] + np.arange(HOP)).ravel()], settings.f0_min_hz, settings.f0_max_hz)
        level = band_level(power_spectrum(audio)[steps])
        yield replace(features, f0=f0.astype(np.float16), level=level.astype(np.float16))


def read_clips(work: Work, corpora: Collection[str] = TRAINING_CORPORA) -> Clips:
    tonal, cells = read_task(work).tonal, defaultdict(list)
    for item, features in load_split(work, "train", vectors=True):
        if item.corpus in corpora and features.seconds and not item.length and tonal.get(item.language) is not None:
            cells[item.corpus, item.language].append((item, features))
    clips = [
        clip
        for (corpus, _), own in cells.items()
        for clip in (spread(own, _MOST_CLIPS) if corpus in TRAINING_CORPORA else own)
    ]
    rows = [(item.id, item.language, item.corpus, tonal[item.language], own.seconds) for item, own in clips]
    vectors = np.array(list(map(tone_vector, with_pitch(work, clips))))
    return Clips._make([*map(np.array, zip(*rows, strict=True)), vectors])


def _discriminants(clips: Clips, block: slice) -> tuple[Floats, Floats]:
    """The centre of that part of the vectors, and a direction for each setting."""
    weights, vectors = clips.weights(), clips.vectors[:, block]
    centre, (_, index) = weights @ vectors, np.unique(clips.languages, return_inverse=True)
    means = averaging(index, weights, index.max() + 1) @ vectors
    deviations = (vectors - means[index]) * np.sqrt(weights)[:, None]
    places = (means - centre) * np.sqrt(np.bincount(index, weights))[:, None]
    within, between = deviations.T @ deviations, places.T @ places
    difference, identity = np.where(clips.tonal, weights, -weights) @ vectors, np.eye(len(centre))
    return centre, np.column_stack(
        [np.linalg.solve(within + share * between + penalty * identity, difference) for share, penalty in _SETTINGS]
    )


def _best_discriminant(clips: Clips, blocks: list[slice]) -> tuple[Floats, Floats]:
    """With the block and setting that do best on languages left out: the direction, and those left-out scores."""
    folds, weights = clips.language_folds(_INNER_FOLDS), clips.weights()
    scores = np.zeros((len(blocks), len(folds), len(_SETTINGS)))
    for fold in range(_INNER_FOLDS):
        rest, out = clips.where(folds != fold), folds == fold
        for own, block in zip(scores, blocks, strict=True):
            centre, directions = _discriminants(rest, block)
            own[out] = (clips.vectors[out, block] - centre) @ directions
    correlations = np.where(clips.tonal, weights, -weights) @ scores / np.sqrt(weights @ scores**2)
    best, setting = np.unravel_index(correlations.argmax(), correlations.shape)
    direction = np.zeros(clips.vectors.shape[1])
    direction[blocks[best]] = _discriminants(clips, blocks[best])[1][:, setting]
    return direction, scores[best, :, setting]


def fit(clips: Clips, encoder: str = "") -> ToneClassifier:
    """The layer, the settings and the calibration come from leaving out some of these clips' own languages."""
    weights = clips.weights()
    centre = weights @ np.nan_to_num(clips.vectors) / (weights @ ~np.isnan(clips.vectors))
    scale = np.nanstd(clips.vectors, axis=0).clip(1e-6)
    clips = clips._replace(vectors=standardised(clips.vectors, centre, scale))
    edges = np.linspace(MEASURES, len(centre), _LAYERS + 1).astype(int)
    pitch, embedding = [slice(MEASURES)], list(map(slice, edges, edges[1:]))
    directions, scores = zip(_best_discriminant(clips, pitch), _best_discriminant(clips, embedding), strict=True)
    # Clips of one language err together, so the evidence counts as one trial for each language.
    regression, trials = LogisticRegression(C=10, fit_intercept=False), len(np.unique(clips.languages))
    calibrations = [
        regression.fit(terms(np.transpose(scores), clips.seconds, view), clips.tonal, trials * weights).coef_[0]
        for view in VIEWS
    ]
    return ToneClassifier(encoder, centre, scale, np.transpose(directions), np.array(calibrations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="where conf/world.conf was run")
    parser.add_argument("--output", type=Path, default=TONE_CLASSIFIER)
    arguments = parser.parse_args()
    work = Work(arguments.work.absolute())
    clips = read_clips(work)
    save_fields(arguments.output, fit(clips, encoder_name(Frontend.load(work.features).encoder)))
    tonal, others = (len(np.unique(clips.languages[clips.tonal == kind])) for kind in (True, False))
    print(f"{arguments.output}: from {len(clips.ids)} clips in {tonal} tonal and {others} other languages")


if __name__ == "__main__":
    main()
