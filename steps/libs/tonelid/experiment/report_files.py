"""The files of a report. This imports nothing slow."""

from base64 import b64encode
from pathlib import Path

TESTED_NAME = "tested.json"
RESULTS_NAME = "results.tsv"


def report_files(folder: Path) -> list[Path]:
    return [folder / name for name in ("report.html", "RESULTS", RESULTS_NAME, TESTED_NAME, "plots")]


def shown_plots(folder: Path) -> list[Path]:
    """Those that the page in `folder` holds a copy of, so that a report wrote them."""
    page = (folder / "report.html").read_bytes() if (folder / "report.html").is_file() else b""
    return [path for path in folder.glob("plots/*.png") if b"," + b64encode(path.read_bytes()) + b'"' in page]


def last_report(folder: Path) -> list[Path]:
    """The files of a finished report in a folder that has no ledger."""
    return [*report_files(folder)[:-1], *shown_plots(folder)] if (folder / TESTED_NAME).exists() else []
