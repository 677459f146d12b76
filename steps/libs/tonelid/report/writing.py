"""results.tsv for programs, and RESULTS and report.html, which needs no other file, for people."""

import io
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from tonelid.errors import TonelidError
from tonelid.experiment.report_files import RESULTS_NAME, TESTED_NAME, shown_plots
from tonelid.experiment.work import Work
from tonelid.files import read_json, replacing, write_json, write_lines
from tonelid.report.base import HEADLINE, Report
from tonelid.report.figures import compute_figures, read_results, write_results
from tonelid.report.outcomes import Outcomes
from tonelid.report.sounds import Sounds
from tonelid.report.speech_report import SpeechReport
from tonelid.report.suspects import Suspect, suspects_table
from tonelid.report.tables import Table, filled, text_lines
from tonelid.report.transcript_report import TranscriptReport
from tonelid.report.worst import worst_errors

_ESTIMATE = re.compile(r"(\S+) (\[.*\] n=\d+)")


def check_pooled_folder(folder: Path) -> None:
    """A pooled report replaces only another one."""
    if Work(folder).settings_file.exists() or (folder / "settings.json").exists():
        raise TonelidError(f"{folder} holds a run of its own; the last argument is a directory for the pooled report")


def write_report(works: Sequence[Work], folder: Path, suspects: Sequence[Suspect] = ()) -> Outcomes:
    outcomes = Outcomes(works)
    figures = compute_figures(outcomes)
    content = (SpeechReport if outcomes.models[0]["input"] == "speech" else TranscriptReport)(outcomes, figures)
    notes, tables, moved = list(content.notes()), content.tables(), list(movement(content, folder))
    images = _write_plots(content.plots(), folder / "plots")
    write_lines(folder / "report.html", [render_page(content, tables, notes, images, suspects)])
    lines = (line for table in tables for line in text_lines(table))
    write_lines(folder / "RESULTS", [*content.warnings(), *notes, "", *lines])
    write_results(folder, figures)
    write_json(folder / TESTED_NAME, _tested(outcomes))
    print("", *text_lines(content.headline()), *moved, *content.warnings(), sep="\n")
    print(f"The report: {folder / 'report.html'}\nAs text: {folder / 'RESULTS'}")
    return outcomes


def _write_plots(plots: Mapping[str, Figure | None], folder: Path) -> dict[str, bytes]:
    """Returns the files' contents, since drawing is slow."""
    for path in shown_plots(folder.parent):
        path.unlink()
    images = {}
    for name, plot in plots.items():
        if plot is not None:
            png = io.BytesIO()
            plot.savefig(png, format="png", dpi=110)
            images[name] = png.getvalue()
            with replacing(folder / f"{name}.png") as path:
                path.write_bytes(images[name])
    return images


def movement(report: Report, folder: Path) -> Iterator[str]:
    """Call this before the folder's results are replaced."""
    if not (folder / RESULTS_NAME).exists():
        return
    try:
        before, then = read_results(folder), dict(read_json(folder / TESTED_NAME))
    except (TonelidError, TypeError, ValueError):
        yield from ("Not comparable with the previous run, whose record is missing or damaged.", "")
        return
    if changed := [name for name, value in _tested(report.outcomes).items() if then.get(name) != value]:
        yield from (f"Not comparable with the previous run, which differs in: {', '.join(changed)}.", "")
        return

    def change(name: str, metric: str) -> str:
        key = (report.default, name, metric)
        if key not in before or key not in report.figures:
            return "-"
        (value, trials), now = before[key], report.figures[key]
        if trials != now.trials:
            return "other trials"
        points = round(100 * (now.value - value), 1)
        verdict = "better" if (points > 0) == metric.endswith("accuracy") else "worse"
        return f"{points:+.1f} {verdict}" if points else "same"

    rows = [[title, *(change(name, metric) for name in report.outcomes.sets)] for metric, title in HEADLINE.items()]
    yield from text_lines(Table("Since the previous run, in points", "", ["", *report.set_titles], filled(rows)))


def _tested(outcomes: Outcomes) -> dict[str, Any]:
    """What two runs must share for their figures to be compared."""
    runs = [work.settings for work in outcomes.works]
    return {
        "corpus": [[one.input, {name: one.path_of(name) for name in one.corpora}] for one in runs],
        "languages": [sorted(outcomes.task.targets), sorted(outcomes.task.non_targets), outcomes.unseen],
        "fold": [[one.fold, one.folds, one.test_last] for one in runs],
    }


def render_page(
    report: Report,
    tables: Sequence[Table],
    notes: Sequence[str],
    images: Mapping[str, bytes],
    suspects: Sequence[Suspect],
) -> str:
    """`images` are PNG files by name. Tables and plots with no place of their own follow the rest."""
    sets, sounds = report.outcomes.sets, Sounds()
    headline, by_language, by_duration = report.headline(), report.by_language(), report.by_duration()
    confusions = [report.confusions(name) for name in sets]
    errors = (worst_errors(report.outcomes, report.default, name, sounds) for name in sets)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(parts=_parts, shares=_shares)
    template = environment.from_string((files("tonelid.report") / "page.html").read_text(encoding="utf-8"))
    return template.render(
        subject=report.subject(),
        warnings=report.warnings(),
        headline=headline,
        confusions=confusions,
        by_language=by_language,
        by_duration=by_duration,
        errors=[table for table in errors if table.rows],
        suspects=suspects_table(report.outcomes.works[0], suspects, sounds),
        others=[table for table in tables if table not in (headline, by_language, by_duration, *confusions)],
        images={name: b64encode(png).decode() for name, png in images.items()},
        notes=notes,
    )


def _parts(cell: str) -> tuple[str, str]:
    """A cell's value, and its interval and count if it has them."""
    match = _ESTIMATE.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, "")


def _shares(cells: Sequence[str]) -> list[float]:
    counts = [int(cell) if cell.isdecimal() else 0 for cell in cells]
    return [round(count / max(sum(counts), 1), 2) for count in counts]
