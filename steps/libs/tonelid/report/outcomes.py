"""What stages 0 to 7 left in one or more work directories, pooled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonelid.arrays import Arrays, Bools, Floats, Ints, load_arrays
from tonelid.backend.task import UNKNOWN, Task
from tonelid.data.datadir import read_data_dir
from tonelid.errors import TonelidError
from tonelid.experiment.answers import ARRAYS, read_scores
from tonelid.experiment.items import test_sets
from tonelid.experiment.work import Work
from tonelid.files import read_json
from tonelid.model.storage import migrated

Names = NDArray[np.str_]


@dataclass(frozen=True)
class Trials:
    ids: Names
    languages: Names
    truth: Ints  # the target's column, or -1
    unseen: Bools
    mixed: Bools  # joined from several speakers
    origins: Ints  # which of the work directories that have the set


@dataclass(frozen=True)
class Answers:
    """One system's answers to one set."""

    trials: Trials
    scores: Floats  # [trial, target]
    decisions: Names
    # From a calibrated system:
    unknown: Floats | None = None  # the log-odds of `unknown`; its scores are log-odds too
    log_likelihoods: Floats = field(default_factory=lambda: np.zeros(0))  # [trial, target + 1], `unknown` last
    confidence: Floats = field(default_factory=lambda: np.zeros(0))  # the likeliest answer's probability

    @property
    def right(self) -> Bools:
        """A target counts if named, and any other language if rejected."""
        right: Bools = self.decisions == np.where(self.trials.truth >= 0, self.trials.languages, UNKNOWN)
        return right


class Outcomes:
    def __init__(self, works: Sequence[Work]) -> None:
        self.works = works
        self.trained_here = "model" not in works[0].record  # tonelid evaluate names a model from elsewhere
        self.models = [migrated(read_json(work.model / "model.json")) for work in works]
        self.data: list[dict[str, Any]] = [read_json(work.task_file) for work in works]
        tasks = [Task.of_model(model) for model in self.models]
        self.task = tasks[0]
        for work, task in zip(works, tasks, strict=True):
            if task != self.task:
                raise TonelidError(f"{work.root} and {works[0].root} have different languages, so cannot be pooled")
        self.lengths = {name: seconds for work in works for name, seconds in test_sets(work).items()}
        self.sets = list(self.lengths)
        self.unseen = sorted({label for data in self.data for label in data["unseen"]})
        self.trials = {name: self._trials(name) for name in self.sets}
        packed = [model["systems"] for model in self.models]
        self.systems = [name for name in packed[0] if all(name in own for own in packed)]
        scored = ({path.parent.name for path in work.scores.glob("*/test.decisions")} for work in works)
        self.side_systems = sorted(set.intersection(*scored) - set(self.systems))  # in no packed model
        self.answers = {
            system: {name: self._answers(system, name) for name in self.sets}
            for system in self.systems + self.side_systems
        }

    def cpu_share(self, system: str, name: str) -> float | None:
        paths = [work.cpu_times(work.scores, name) for work in self.having(name)]
        shares = [read_json(path)[system] for path in paths if path.exists()]
        return float(np.mean(shares)) if shares else None

    def classes_chosen(self, system: str, name: str, grouping: str) -> Names | None:
        """Each trial's best class of tone or rhythm, empty where all are level; None if they were not scored."""
        paths = [work.answers(system, name, f".{grouping}") for work in self.having(name)]
        if not all(path.exists() for path in paths):
            return None
        rows = (scores[trial] for scores in map(read_scores, paths) for trial in sorted(scores))
        return np.array([max(row, key=row.__getitem__) if len(set(row.values())) > 1 else "" for row in rows])

    def title(self, name: str) -> str:
        return f"{self.lengths[name]} s" if self.lengths[name] else "utterances"

    def having(self, name: str) -> list[Work]:
        return [work for work, data in zip(self.works, self.data, strict=True) if name in data["test_sets"]]

    def _trials(self, name: str) -> Trials:
        parts = [read_data_dir(work.data_dir(name)) for work in self.having(name)]
        rows = [utterance for part in parts for utterance in part]
        languages = np.array([row.language for row in rows])
        columns = {target: column for column, target in enumerate(self.task.targets)}
        return Trials(
            ids=np.array([row.id for row in rows]),
            languages=languages,
            truth=np.array([columns.get(language, -1) for language in languages]),
            unseen=~np.isin(languages, self.task.languages),
            mixed=np.array([self.lengths[name] > 0 and row.speaker == row.id for row in rows]),
            origins=np.repeat(np.arange(len(parts)), list(map(len, parts))),
        )

    def _answers(self, system: str, name: str) -> Answers:
        arrays = pooled_arrays(work.answers(system, name, ARRAYS) for work in self.having(name))
        return Answers(self.trials[name], **arrays)


def pooled_arrays(paths: Iterable[Path]) -> Arrays:
    """The arrays of several work directories' files, each with the rows of all."""
    parts = list(map(load_arrays, paths))
    keys = dict.fromkeys(key for part in parts for key in part)
    return {key: np.concatenate([part[key] for part in parts if key in part]) for key in keys}
