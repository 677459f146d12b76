"""What the reports of speech and of transcripts share."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from tonelid.arrays import Bools, Floats
from tonelid.backend import metrics
from tonelid.backend.intervals import wilson
from tonelid.backend.task import NO_SPEECH, UNKNOWN
from tonelid.report.figures import Figures
from tonelid.report.outcomes import Outcomes
from tonelid.report.plots import Curve, det_plot, reliability_plot
from tonelid.report.tables import Table, filled, percent, plain

HEADLINE = {
    "accuracy": "open-set accuracy",
    "unseen_accepted": "unseen languages accepted",
    "closed_accuracy": "closed-set accuracy",
    "eer": "EER",
    "unseen_eer": "EER against unseen languages",
}


class Report(ABC):
    def __init__(self, outcomes: Outcomes, figures: Figures) -> None:
        self.outcomes = outcomes
        self.figures = figures
        self.systems = outcomes.systems
        self.default = outcomes.models[0]["systems"][0]
        self.set_titles = [outcomes.title(name) for name in outcomes.sets]

    def tables(self) -> list[Table]:
        first = [self.headline(), self._trial_counts(), self.by_language(), self.by_duration()]
        tables = [*first, *self._own_tables(), *map(self.confusions, self.outcomes.sets)]
        return [table for table in tables if table.rows]

    @abstractmethod
    def _own_tables(self) -> list[Table]: ...

    @abstractmethod
    def plots(self) -> dict[str, Figure | None]:
        """None where the trials cannot give a plot."""

    @abstractmethod
    def _method(self) -> Iterator[str]: ...

    def subject(self) -> str:
        works, task = self.outcomes.works, self.outcomes.task
        settings = works[0].settings
        corpus = " and ".join(" in ".join(filter(None, [name, settings.path_of(name)])) for name in settings.corpora)
        tested = "fold " + ", ".join(str(work.settings.fold) for work in works)
        if not self.outcomes.trained_here:
            tested = f"tested with {works[0].model}"
        counts = f"{len(task.targets)} target, {len(task.non_targets)} non-target, {len(self.outcomes.unseen)} unseen"
        return f"Corpus {corpus}, {tested}. Languages: {counts}."

    def warnings(self) -> list[str]:
        synthetic = "SYNTHETIC: espeak-ng spoke this corpus. These figures say nothing about real speech."
        return [synthetic] if "demo" in self.outcomes.works[0].settings.corpora else []

    def notes(self) -> Iterator[str]:
        outcomes, task = self.outcomes, self.outcomes.task
        for record in (work.record for work in outcomes.works):
            options = ({"config": record["config"]} if record["config"] else {}) | record["options"]
            words = (word for name, text in options.items() for word in (f"--{name.replace('_', '-')}", text))
            yield f"Command: {shlex.join(record.get('command') or ['./run.sh', *words])}"
        yield f"Targets: {' '.join(task.targets)}"
        yield f"Non-targets: {' '.join(task.non_targets) or 'none'}"
        yield f"Unseen: {' '.join(outcomes.unseen) or 'none'}"
        yield from self._method()
        yield from dict.fromkeys(note for part in (*outcomes.data, *outcomes.models) for note in part["notes"])
        yield "Rates are in %, each with its 95% interval and number of trials. Intervals treat trials as independent."

    def headline(self) -> Table:
        return self._by_metric(f"Headline: {self.default}, which tonelid identify uses", self.default, HEADLINE)

    def by_duration(self) -> Table:
        titles = HEADLINE | {
            "targets_named": "targets named",
            "cavg": "Cavg, closed set",
            "open_cavg": "Cavg, open set",
            "cllr": "Cllr (bits)",
            "ece": "calibration error (ECE)",
        }
        return self._by_metric(f"By duration: {self.default}", self.default, titles)

    def by_language(self) -> Table:
        by_set, rows = self.outcomes.answers[self.default], []
        for label in (*self.outcomes.task.languages, *self.outcomes.unseen):
            rates = (metrics.rate(one.right[one.trials.languages == label]) for one in by_set.values())
            rows.append([self._with_role(label), *map(percent, rates)])
        caption = "Right answers: a target is named, and any other language called unknown."
        return Table(f"By language: {self.default}", caption, ["language", *self.set_titles], filled(rows))

    def _with_role(self, label: str, target: str = "") -> str:
        task = self.outcomes.task
        other = " (non-target)" if label in task.languages else " (unseen)"
        return label + (target if label in task.targets else other)

    def _by_metric(self, title: str, system: str, metrics: Mapping[str, str]) -> Table:
        rows = [[meaning, *self._cells(system, metric)] for metric, meaning in metrics.items()]
        return Table(title, "", ["", *self.set_titles], filled(rows))

    def _cells(self, system: str, metric: str) -> list[str]:
        cell = plain if metric in ("cllr", "perplexity") else percent
        return [cell(self.figures.get((system, name, metric))) for name in self.outcomes.sets]

    def _by_system(self, title: str, caption: str, metric: str, systems: Sequence[str] | None = None) -> Table:
        rows = [[system, *self._cells(system, metric)] for system in (self.systems if systems is None else systems)]
        return Table(title, caption, ["system", *self.set_titles], filled(rows))

    def _trial_counts(self) -> Table:
        rows = []
        for name, trials in self.outcomes.trials.items():
            masks = (trials.truth >= 0, (trials.truth < 0) & ~trials.unseen, trials.unseen, trials.mixed)
            rows.append([self.outcomes.title(name), *(str(np.count_nonzero(mask)) for mask in masks)])
        caption = "Short clips are joined into trials. One that mixes speakers is easier than one speaker's would be."
        return Table("Trials", caption, ["", "target", "non-target", "unseen", "that mix speakers"], rows)

    def _left_out(self) -> Table:
        counts = [model["left_out_rejections"] for model in self.outcomes.models]
        lengths = map(str, self.outcomes.lengths.values())
        totals = [np.sum([one.get(length, [0, 0]) for one in counts], axis=0) for length in lengths]
        caption = (
            "An estimate of how often a new language is rejected, which needs no non-targets: each target is left out "
            "in turn, on the held-out speech that the fusion was fitted to. A close relative is rejected less often."
        )
        row = ["fused", *(percent(wilson(*total.tolist())) for total in totals)]
        rows = [row] if self.outcomes.trained_here else []
        return Table("Left-out languages called unknown", caption, ["system", *self.set_titles], rows)

    def confusions(self, name: str) -> Table:
        answers, task = self.outcomes.answers[self.default][name], self.outcomes.task
        columns = [*task.targets, UNKNOWN, *([NO_SPEECH] if NO_SPEECH in answers.decisions else [])]
        rows = []
        for language in dict.fromkeys([*task.languages, *sorted(answers.trials.languages)]):
            own = answers.trials.languages == language
            counts = (str(np.count_nonzero(answers.decisions[own] == column) or ".") for column in columns)
            if own.any():
                right = percent(metrics.rate(answers.right[own]))
                rows.append([self._with_role(str(language), " (target)"), *counts, right])
        title = f"Confusions of {self.default}: {self.outcomes.title(name)}"
        caption = (
            "Rows are what was spoken, columns the answer. For a non-target or an unseen language, unknown is right."
        )
        return Table(title, caption, ["", *columns, "right"], rows)

    def _det(self, title: str, lines: Mapping[str, tuple[str, str]]) -> Figure | None:
        """`lines` gives each curve's system and set."""
        curves = {}
        for label, (system, name) in lines.items():
            answers = self.outcomes.answers[system][name]
            is_target = answers.trials.truth[:, None] == np.arange(answers.scores.shape[1])
            if is_target.any() and not is_target.all():
                points = metrics.det_points(answers.scores[is_target], answers.scores[~is_target])
                curves[label] = Curve(*points, len(is_target))
        return det_plot(title, curves) if curves else None

    def _det_by_duration(self, system: str) -> Figure | None:
        names = self.outcomes.sets[1:] or self.outcomes.sets
        return self._det(f"{system} by duration", {self.outcomes.title(name): (system, name) for name in names})

    def _reliability(self) -> Figure | None:
        panels: dict[str, dict[str, tuple[Floats, Bools]]] = {}
        for name, answers in self.outcomes.answers[self.default].items():
            spoken = answers.decisions != NO_SPEECH
            groups = {"Targets and non-targets": spoken & ~answers.trials.unseen}
            if self.outcomes.unseen:
                groups["Unseen languages included"] = spoken
            for title, rows in groups.items():
                if rows.any():
                    lines = panels.setdefault(title, {})
                    lines[self.outcomes.title(name)] = (answers.confidence[rows], answers.right[rows])
        return reliability_plot(panels) if panels else None
