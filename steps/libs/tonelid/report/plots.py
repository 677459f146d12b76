"""Plots. Labels are the user's, so none is read as mathematics."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from tonelid.arrays import Bools, Floats
from tonelid.backend.metrics import reliability

matplotlib.rcParams.update(
    {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
)
warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables give every label in full

_DET_TICKS = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40, 60])
_STYLES = ("-", "--", "-.", ":")


class Curve(NamedTuple):
    false_alarm: Floats
    miss: Floats
    trials: int


def det_plot(title: str, curves: Mapping[str, Curve]) -> Figure:
    figure = Figure(figsize=(4.8, 4.6), layout="constrained")
    axes = figure.subplots()
    ticks, lowest = ndtri(_DET_TICKS / 100), _DET_TICKS[0] / 100
    for index, (label, curve) in enumerate(curves.items()):
        x, y = (ndtri(rates.clip(lowest, 1 - lowest)) for rates in (curve.false_alarm, curve.miss))
        axes.plot(x, y, _STYLES[index % len(_STYLES)], label=f"{label} (n={curve.trials})")
    limits = (ticks[0] - 0.05, ticks[-1])
    axes.plot(limits, limits, color="0.8", linewidth=0.8, zorder=0)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in _DET_TICKS])
    axes.set_yticks(ticks, [f"{tick:g}" for tick in _DET_TICKS])
    axes.set(xlim=limits, ylim=limits, title=title, ylabel="Misses (%)", aspect="equal")
    axes.set_xlabel(f"False alarms (%). Rates under {_DET_TICKS[0]:g}% are drawn at the edge.")
    axes.grid(color="0.92")
    axes.legend(loc="upper right")
    return figure


def reliability_plot(panels: Mapping[str, Mapping[str, tuple[Floats, Bools]]]) -> Figure:
    """Each line is given as its answers' probabilities, and whether they were right."""
    figure = Figure(figsize=(4.4 * len(panels), 4), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        axes.plot([0, 100], [0, 100], color="0.7", linewidth=0.8, zorder=0)
        for label, (confidence, right) in lines.items():
            bins = reliability(confidence, right)
            points = (100 * bins.confidence, 100 * bins.accuracy)
            axes.plot(*points, linewidth=1, label=f"{label} (n={len(right)})")
            axes.scatter(*points, s=4 + 200 * bins.trials / len(right), alpha=0.7, clip_on=False)
        axes.set(title=title, xlabel="Probability of the answer (%)", ylabel="Right (%)", xlim=(0, 102), ylim=(0, 102))
        axes.grid(color="0.92")
        axes.legend(loc="best")
    return figure


def contrast_plot(title: str, languages: Sequence[str], rows: Sequence[Sequence[Mapping[str, Any]]]) -> Figure:
    """A panel for each n-gram, with a bar for each language."""
    columns = max(map(len, rows))
    figure = Figure(figsize=(1.2 + 1.9 * columns, 1.9 + 0.4 * len(languages)), layout="constrained")
    figure.suptitle(f"{title}: share of each language's unigrams and bigrams (%), most discriminative first")
    figure.supxlabel("A black mark is the share that the language's unigrams alone would give the bigram.", fontsize=9)
    places = np.arange(len(languages))
    for panels, row in zip(figure.subplots(len(rows), columns, sharey=True, squeeze=False), rows, strict=True):
        for axes, found in zip(panels, row, strict=False):
            axes.barh(places, 100 * np.array(found["shares"]), color=[f"C{place % 10}" for place in places])
            if found["expected"]:
                axes.plot(100 * np.array(found["expected"]), places, "k|", markersize=10, markeredgewidth=2)
            axes.set_title(found["ngram"].replace(" ", " +\n" if len(found["ngram"]) > 18 else " + "), fontsize=9)
            axes.set_yticks(places, languages)
            axes.set_ylim(len(languages) - 0.4, -0.6)
        for axes in panels[len(row) :]:
            axes.set_visible(False)
    return figure


def error_plot(title: str, rates: Sequence[float], eers: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """A panel for each kind of error, with a line for each system."""
    figure = Figure(figsize=(3.3 * len(eers), 3.5), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, len(eers), sharey=True, squeeze=False)[0]
    for axes, (kind, lines) in zip(panels, eers.items(), strict=True):
        for label, values in lines.items():
            axes.plot(100 * np.array(rates), 100 * np.array(values), marker="o", markersize=4, label=label)
        axes.set_xlabel(f"{kind.capitalize()}s (% of tokens)")
        axes.grid(color="0.92")
    panels[0].set_ylabel("EER (%)")
    panels[0].set_ylim(bottom=0)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


_PROSODY_PANELS = (
    (
        "Pitch",
        "syllable_jump_p75",
        "Upward jumps between syllables",
        "band2_tone",
        "Pitch movement at the syllable's pace",
    ),
    ("Rhythm, after Ramus", "percent_v", "%V", "delta_c", "ΔC (ms)"),
    ("Rhythm, after Grabe and Low", "rpvi_c", "Consonantal rPVI (ms)", "npvi_v", "Vocalic nPVI"),
)


def prosody_plot(measures: Mapping[str, Mapping[str, float | None]], classes: Mapping[str, str]) -> Figure:
    figure = Figure(figsize=(12.5, 4.2), layout="constrained")
    kinds = {label: classes.get(label, "unclassed") for label in measures}
    for axes, (title, x, x_title, y, y_title) in zip(figure.subplots(1, 3), _PROSODY_PANELS, strict=True):
        for index, kind in enumerate(sorted(set(kinds.values()))):
            points = {label: (own[x], own[y]) for label, own in measures.items() if kinds[label] == kind}
            axes.scatter(*np.array(list(points.values()), dtype=float).T, marker="osD^v"[index], label=kind)
            for label, point in points.items():
                axes.annotate(label, np.array(point, dtype=float).tolist(), xytext=(4, 3), textcoords="offset points")
        axes.set(title=title, xlabel=x_title, ylabel=y_title)
        axes.margins(0.1)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def contour_plot(
    title: str, times: Floats, raw: Floats, cleaned: Floats, classes: Sequence[tuple[str, float, float]]
) -> Figure:
    """F0 over the broad classes, each given as its name, start and length in seconds."""
    figure = Figure(figsize=(float(np.clip(1.5 * (times[-1] - times[0]), 9, 40)), 3.8), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(sorted({name for name, _, _ in classes})):
        spans = [(start, length) for own, start, length in classes if own == name]
        full_height = axes.get_xaxis_transform()
        axes.broken_barh(spans, (0, 1), transform=full_height, color=f"C{index}", alpha=0.25, lw=0, label=name)
    axes.plot(times[raw > 0], raw[raw > 0], "x", color="0.45", markersize=4, label="raw F0")
    axes.plot(times[cleaned > 0], cleaned[cleaned > 0], "k.", markersize=4, label="cleaned F0")
    axes.set(title=title, xlabel="Time (s)", ylabel="F0 (Hz)")
    figure.legend(loc="outside right center")
    return figure
