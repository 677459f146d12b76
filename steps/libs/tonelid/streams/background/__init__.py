"""A universal background: a ready model's languages, as rivals of the model's own and as more data for them."""

import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from tonelid.arrays import Arrays, Bools, Floats, load_arrays, save_arrays
from tonelid.backend.cascade import SCOUT
from tonelid.backend.held_out import left_out_of
from tonelid.backend.task import Task
from tonelid.errors import TonelidError
from tonelid.features.extracted import Features
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.files import read_json, replacing, write_json
from tonelid.recipe_files import READY_MODELS
from tonelid.settings import Settings
from tonelid.streams import stream_class
from tonelid.streams.background.rivals import BackgroundScorer, Twins, World, WorldVectors
from tonelid.streams.extractor import Extractor
from tonelid.streams.mean_stream import corpus_amount, item_weights
from tonelid.streams.stream import Stream, StreamScores, TrainingSet

WORLD_OF = {"openai/whisper-small": "world", "openai/whisper-tiny": "world-tiny"}

_DIALECT_SCORE = -0.7  # odds of 1 to 20 against all the rivals together
_OWN_NAME, _TWINS_NAME = "own.npz", "twins.json"


def world_folder(settings: Settings) -> Path | None:
    """None if there is no world for the encoder."""
    if settings.background != "auto":
        return None if settings.background == "none" else Path(settings.background)
    name = WORLD_OF.get(settings.encoder)
    return READY_MODELS / name if name and not settings.encoder_layer else None


class BackgroundStream(Stream):
    titles: ClassVar = {"world": "the world's languages", "background": "against the rest of the world"}
    system = "background"
    stored_as = "background"

    def __init__(self, folder: Path, task: Task, extractor: Extractor, options: Mapping[str, Any]) -> None:
        super().__init__(folder, task, extractor, options)
        self._world, stored = World(self.path, extractor), load_arrays(self.path / _OWN_NAME)
        self._own = dict(zip(task.languages, zip(stored["means"], stored["amounts"], strict=True), strict=True))
        self._twins: Twins = read_json(self.path / _TWINS_NAME)

    @classmethod
    def hears_decoder(cls, settings: Settings) -> bool:
        return world_folder(settings) is not None

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any] | None:
        return {} if world_folder(settings) else None

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        items, languages, source = training.items, training.task.languages, world_folder(training.settings)
        assert source is not None
        checkpoint = asdict(cast(WhisperEncoder, training.extractor.frontend.encoder).checkpoint)
        _copy_world(source, checkpoint, path)
        world = World(path, training.extractor)
        heard, truth, known = world.hear(training.features), items.truth(languages), items.known(languages)
        left_out = left_out_of(known)
        # For every other item, the world forgets the language left out, since it lacks some of those that users meet.
        forgets = np.arange(len(truth)) % 2 == 1
        scores: Arrays = defaultdict(lambda: np.zeros(known.shape, np.float32))
        for round_ in items.rounds():
            members = {label: round_.fitted_on & (truth == index) for index, label in enumerate(languages)}
            own = {
                label: _mean(heard.rows(rows), item_weights(items)[rows])
                for label, rows in members.items()
                if rows.any()
            }
            twins = {
                label: world.twins_of(label, heard.rows(rows & items.utterances)) if label in own else []
                for label, rows in members.items()
            }
            dialects = {label: _dialects(world, own, twins, label, heard.rows(members[label])) for label in own}
            for absent, forgetting, is_own in product(np.unique(left_out[:, round_.scored]), *[(False, True)] * 2):
                chosen = (left_out == absent) & round_.scored & (forgets == forgetting) & ((truth == absent) == is_own)
                conditions, rows = np.nonzero(chosen)
                if not len(rows):
                    continue
                label = languages[absent] if absent >= 0 else ""
                # Speech is no stranger to a model that still has another dialect of its language.
                kin = dialects.get(label, []) if is_own else []
                others = {one: its for one, its in own.items() if one not in (label, *kin)}
                forgotten = twins.get(label, []) if forgetting else []
                scorer = BackgroundScorer(world, others, twins, languages, forgotten, kin)
                for name, values in scorer.scores(heard.rows(rows)).items():
                    scores[name][conditions, rows] = values
        _save(path, [own[label] for label in languages], twins)
        return dict(scores)

    @cached_property
    def _scorer(self) -> BackgroundScorer:
        return BackgroundScorer(self._world, self._own, self._twins, self.task.languages)

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        return features.memo(
            self, lambda: {name: own[0] for name, own in self._scorer.scores(self._world.hear([features])).items()}
        )

    def likeliest(self, features: Features) -> str | None:
        logs, scorer = self._scorer.log_likelihoods(self._world.hear([features]))[0], self._scorer
        best = int(logs.argmax())
        return scorer.labels[best] if scorer.rivals[best] and logs[best] > 0 else None

    def other_names(self) -> dict[str, Any]:
        return dict(self._world.manifest["names"])

    def remarks(self) -> list[str]:
        matched = [f"{label} with {' and '.join(twins)}" for label, twins in self._twins.items() if twins]
        alone = [label for label, twins in self._twins.items() if not twins]
        return [
            f"Matched by their speech with the background: {', '.join(matched) or 'none'}."
            + (f" It has no match for: {' '.join(alone)}." if alone else "")
        ]

    def enrol(self, language: str, speech: Sequence[Features], had: float) -> None:
        heard = self._world.hear([window for features in speech for window in features.windows()])
        (old, amount), (new, gained) = self._own.get(language, (0.0, 0.0)), _mean(heard, heard.seconds)
        self._own[language] = ((amount * old + gained * new) / (amount + gained), amount + gained)
        self._twins.setdefault(language, self._world.twins_of(language, heard))

    def save(self, task: Task) -> None:
        _save(self.path, [self._own[label] for label in task.languages], self._twins)


def _copy_world(source: Path, checkpoint: Mapping[str, Any], path: Path) -> None:
    """The part of a model that listens through this encoder: its `fused` system, or its scout."""
    manifest = read_json(source / "model.json")
    if manifest["encoder"] != checkpoint and manifest.get("scout") == checkpoint:
        fusion = manifest["fusions"][SCOUT] | {"doubt": 0.0}  # that is for stopping at it
        names, source = manifest["streams"]["scout"]["streams"], source / "scout"
        fusion["streams"] = [name.rpartition(" ")[2] for name in fusion["streams"]]
    elif manifest["encoder"] == checkpoint:
        names = [name for name in manifest["streams"] if stream_class(name).serves == "fused"]
        fusion = manifest["fusions"]["fused"]
    else:
        raise TonelidError(f"setting background: {source} was not built on {checkpoint['name']}")
    kept = {key: manifest[key] for key in ("targets", "non_targets", "tonal", "rhythm", "names")}
    write_json(path / "model.json", kept | {"streams": names, "fusions": {"fused": fusion}})
    for name in (stream_class(name).stored_as for name in names):
        with replacing(path / name) as copy:
            shutil.copyfile(source / name, copy)


def _dialects(
    world: World, own: Mapping[str, tuple[Floats, float]], twins: Twins, label: str, speech: WorldVectors
) -> list[str]:
    """The model's other languages that would pass for this one, on most of its speech, beside the world's."""
    others = {one: its for one, its in own.items() if one != label}
    odds = BackgroundScorer(world, others, twins, list(twins)).scores(speech)["background"]
    return [one for one, median in zip(twins, np.median(odds, axis=0), strict=True) if median > _DIALECT_SCORE]


def _mean(heard: WorldVectors, weights: Floats) -> tuple[Floats, float]:
    """And how much it counts, as a corpus does in the world's own means."""
    return np.average(heard.transformed, axis=0, weights=weights), corpus_amount(float(weights.sum()))


def _save(path: Path, own: Sequence[tuple[Floats, float]], twins: Twins) -> None:
    means, amounts = zip(*own, strict=True)
    save_arrays(path / _OWN_NAME, {"means": np.array(means, np.float32), "amounts": amounts})
    write_json(path / _TWINS_NAME, twins)
