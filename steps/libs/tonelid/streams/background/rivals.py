"""A ready model's languages, scored together with another model's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from tonelid.arrays import Bools, Floats, Ints
from tonelid.backend.fusion import Evidence, Fusion, log_softmax
from tonelid.backend.task import Task
from tonelid.data.language_resolver import LanguageResolver
from tonelid.features.extracted import Features
from tonelid.files import read_json
from tonelid.streams import stream_class
from tonelid.streams.extractor import Extractor
from tonelid.streams.mean_stream import MeanStream
from tonelid.streams.stream import StreamScores

_TWIN_SHARE, _NAMED_TWIN_SHARE = 0.3, 0.1  # of a language's speech that the world must take for one of its own
_ODDS_SCALE = 4.0
_STAND_IN_RANK = 5
_NEVER_MET_ODDS = 0.1  # against all the rivals together

Twins = dict[str, list[str]]  # for each of the model's languages, the world's that it is or is a variety of


class World:
    """A model of MeanStreams, scored with other languages beside its own."""

    def __init__(self, folder: Path, extractor: Extractor) -> None:
        self.manifest = read_json(folder / "model.json")
        task = Task.of_model(self.manifest)
        self.languages, self._fusion = task.languages, Fusion.from_description(self.manifest["fusions"]["fused"])
        kinds = map(stream_class, self.manifest["streams"])
        self.streams = [cast(MeanStream, kind(folder, task, extractor, {})) for kind in kinds]
        self.amounts = np.array(list(self.streams[0].amounts.values()))
        self.means = np.hstack([np.array(list(stream.means.values())) for stream in self.streams])
        self._ends = np.cumsum([len(stream.means[self.languages[0]]) for stream in self.streams])[:-1]

    def hear(self, speech: Sequence[Features]) -> "WorldVectors":
        vectors = [np.array([stream.vector(one) for one in speech]) for stream in self.streams]
        transformed = [stream.transform(stream.shared, own) for stream, own in zip(self.streams, vectors, strict=True)]
        return WorldVectors(vectors, np.hstack(transformed), np.array([one.seconds for one in speech]))

    def scorer(self, means: Floats, known: Bools, labels: Sequence[str]) -> Callable[["WorldVectors"], Evidence]:
        parts = zip(self.streams, np.hsplit(means, self._ends), strict=True)
        scorers = [stream.scorer(own, known, labels) for stream, own in parts]

        def evidence(heard: WorldVectors) -> Evidence:
            scores: StreamScores = {}
            for score, *vectors in zip(scorers, heard.vectors, np.hsplit(heard.transformed, self._ends), strict=True):
                scores |= score(*vectors)
            stacked = np.stack([scores[name] for name in self._fusion.streams], axis=1)
            return Evidence(stacked, heard.seconds, np.tile(known, (len(stacked), 1)))

        return evidence

    def log_likelihoods(self, evidence: Evidence) -> Floats:
        return self._fusion.log_likelihoods(evidence)

    def twins_of(self, label: str, heard: "WorldVectors") -> list[str]:
        """By its speech. The label only settles a doubt, as between Hindi and Urdu."""
        evidence = self.scorer(self.means, np.ones(len(self.languages), dtype=bool), self.languages)(heard)
        shares = np.average(np.exp(log_softmax(self.log_likelihoods(evidence))), axis=0, weights=heard.seconds)
        share = dict(zip(self.languages, shares.tolist(), strict=True))
        named = LanguageResolver(self.manifest["names"]).find_varieties(label)
        named = [one for one in named if share[one] > _NAMED_TWIN_SHARE]
        likely = sorted((one for one in share if share[one] > _TWIN_SHARE), key=share.__getitem__, reverse=True)
        return list(dict.fromkeys(named + likely))


class WorldVectors(NamedTuple):
    vectors: list[Floats]  # each stream's
    transformed: Floats  # side by side
    seconds: Floats

    def rows(self, rows: Bools | Ints) -> "WorldVectors":
        return WorldVectors([own[rows] for own in self.vectors], self.transformed[rows], self.seconds[rows])


class BackgroundScorer:
    """A language shares one mean with its first twin, and with the other varieties of that. No twin is its rival."""

    def __init__(
        self,
        world: World,
        own: Mapping[str, tuple[Floats, float]],
        twins: Twins,
        languages: Sequence[str],
        forgotten: Collection[str] = (),
        replaced: Collection[str] = (),
    ) -> None:
        """`own` has the mean and amount of each language that is not left out. The world lacks those `forgotten`.

        Those `replaced` are not in `own`, and score as some rival does.
        """
        self._replaced = np.isin(languages, list(replaced))
        self._world, self.labels = world, [*world.languages, *languages]
        count = len(world.languages)
        self._places = [
            self.labels.index(twins[one][0]) if twins[one] else count + row for row, one in enumerate(languages)
        ]
        amounts = np.r_[world.amounts, np.zeros(len(languages))]
        sums = np.pad(world.means * world.amounts[:, None], ((0, len(languages)), (0, 0)))
        self._present = np.array([one in own for one in languages])
        for place, language in zip(self._places, languages, strict=True):
            if language in own:
                sums[place] += own[language][0] * own[language][1]
                amounts[place] += own[language][1]
        taken = {twin for language in own for twin in twins[language]}
        self.rivals = np.array(
            [row < count and label not in taken and label not in forgotten for row, label in enumerate(self.labels)]
        )
        known = self.rivals | np.isin(np.arange(len(amounts)), np.array(self._places)[self._present])
        self._evidence = world.scorer((sums / (amounts[:, None] + 1e-9)).astype(np.float32), known, self.labels)

    def log_likelihoods(self, heard: WorldVectors) -> Floats:
        return self._world.log_likelihoods(self._evidence(heard))

    def scores(self, heard: WorldVectors) -> StreamScores:
        logs = self.log_likelihoods(heard)
        never_met = np.log(self.rivals.sum() * _NEVER_MET_ODDS)
        rest = np.logaddexp(np.logaddexp.reduce(logs[:, self.rivals], axis=1), never_met)
        own = np.where(self._present, logs[:, self._places], np.nan)
        if self._replaced.any():
            own[:, self._replaced] = np.sort(logs[:, self.rivals])[:, -_STAND_IN_RANK:][:, :1]
        return {"world": own, "background": np.arcsinh((own - rest[:, None]) / _ODDS_SCALE)}
