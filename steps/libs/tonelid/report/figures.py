"""Every figure of an experiment, by system, set and metric, and their file results.tsv."""

from pathlib import Path

import numpy as np

from tonelid.backend import metrics
from tonelid.backend.gate import groupings
from tonelid.backend.intervals import Estimate
from tonelid.backend.task import NO_SPEECH, NON_TONAL, TONAL, Task
from tonelid.experiment.report_files import RESULTS_NAME
from tonelid.files import numbered_lines, write_lines
from tonelid.report.outcomes import Answers, Outcomes, pooled_arrays

Figures = dict[tuple[str, str, str], Estimate]

_P_OUT_OF_SET = 0.2  # as in NIST's LRE07


def compute_figures(outcomes: Outcomes) -> Figures:
    figures: Figures = {}
    for system, by_set in outcomes.answers.items():
        for name, answers in by_set.items():
            figures |= {(system, name, metric): value for metric, value in _metrics(answers, outcomes.task).items()}
    for system in ("pitch", "prosody"):
        for name in outcomes.sets:
            figures |= {(system, name, metric): value for metric, value in _class_rates(outcomes, system, name).items()}
    if outcomes.models[0]["input"] == "transcripts" and outcomes.trained_here:
        figures |= _transcript_figures(outcomes)
    return {key: estimate for key, estimate in figures.items() if estimate.trials}


def _metrics(answers: Answers, task: Task) -> dict[str, Estimate]:
    truth, unseen = answers.trials.truth, answers.trials.unseen
    columns, is_target = np.arange(len(task.targets)), truth >= 0
    best = np.where(answers.decisions == NO_SPEECH, -1, answers.scores.argmax(axis=1))
    named = answers.decisions[:, None] == np.array(task.targets)
    familiar = answers.scores.max(axis=1) if answers.unknown is None else -answers.unknown
    figures = {
        "accuracy": metrics.rate(answers.right[~unseen]),
        "closed_accuracy": metrics.rate((best == truth)[is_target]),
        "id_error": metrics.rate((best != truth)[is_target]),
        "eer": metrics.eer(answers.scores, truth[:, None] == columns),
        "cavg": metrics.cavg(best[:, None] == columns, truth, 0.0),
        "open_cavg": metrics.cavg(named, truth, _P_OUT_OF_SET),
        "unseen_eer": metrics.eer(familiar[is_target | unseen], is_target[is_target | unseen]),
        "unseen_accepted": metrics.rate(named.any(axis=1)[unseen]),
        "targets_named": metrics.rate(answers.right[is_target]),
    }
    if answers.unknown is not None:
        targets, unknown = answers.log_likelihoods[:, :-1], answers.log_likelihoods[:, -1]
        spoken = answers.decisions != NO_SPEECH
        figures |= {
            "cavg": metrics.cavg(metrics.bayes_decisions(targets, None, 0.0), truth, 0.0),
            "open_cavg": metrics.cavg(metrics.bayes_decisions(targets, unknown, _P_OUT_OF_SET), truth, _P_OUT_OF_SET),
            "cllr": metrics.cllr(targets, truth),
            "ece": metrics.calibration_error(answers.confidence[spoken & ~unseen], answers.right[spoken & ~unseen]),
            "ece_with_unseen": metrics.calibration_error(answers.confidence[spoken], answers.right[spoken]),
        }
    return figures


def _transcript_figures(outcomes: Outcomes) -> Figures:
    settings, columns = outcomes.works[0].settings, np.arange(len(outcomes.task.targets))
    figures = {
        (system, "test", "perplexity"): metrics.perplexity(*fits.reshape(-1, 2).T)
        for system, fits in pooled_arrays(work.perplexities for work in outcomes.works).items()
    }
    for path in sorted(outcomes.works[0].error_scores.glob("*.npz")):
        for key, scores in pooled_arrays(work.error_scores / path.name for work in outcomes.works).items():
            name, kind, rate = key.split()
            is_target = outcomes.trials[name].truth[:, None] == columns
            figures[f"{path.stem}-{settings.order}", name, f"eer:{kind}:{rate}"] = metrics.eer(scores, is_target)
    return figures


def _class_rates(outcomes: Outcomes, system: str, name: str) -> dict[str, Estimate]:
    classes, languages = groupings(outcomes.task), outcomes.trials[name].languages
    tones = np.array([classes.get("tone", {}).get(label, "") for label in languages])
    rhythms = np.array([classes.get("rhythm", {}).get(label, "") for label in languages])
    rates = {}
    if (chosen := outcomes.classes_chosen(system, name, "tone")) is not None:
        right, counted = (chosen == TONAL) == (tones == TONAL), tones != ""
        rates["tonal_accuracy"] = metrics.rate(right[counted])
        rates["always_non_tonal"] = metrics.rate(tones[counted] == NON_TONAL)
        rates |= {f"tonal_accuracy:{label}": metrics.rate(right[languages == label]) for label in classes["tone"]}
    if (chosen := outcomes.classes_chosen(system, name, "rhythm")) is not None:
        rates["three_class_accuracy"] = metrics.rate((chosen == rhythms)[rhythms != ""])
    if (chosen := outcomes.classes_chosen(system, name, "left_out")) is not None:
        counted = chosen != ""
        rates["left_out_tonal_accuracy"] = metrics.balanced_rate((chosen == tones)[counted], tones[counted] == TONAL)
    return rates


def write_results(folder: Path, figures: Figures) -> None:
    """A label only ever follows a metric's name, so a spreadsheet cannot take one for a formula."""
    rows = ("\t".join([*key, f"{figure.value:.6f}", str(figure.trials)]) for key, figure in figures.items())
    write_lines(folder / RESULTS_NAME, ["system\tset\tmetric\tvalue\ttrials", *rows])


def read_results(folder: Path) -> dict[tuple[str, str, str], tuple[float, int]]:
    rows = [line.split("\t") for _, line in numbered_lines(folder / RESULTS_NAME)][1:]
    return {(system, name, metric): (float(value), int(trials)) for system, name, metric, value, trials in rows}
