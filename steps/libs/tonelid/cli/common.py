"""What the commands that use a model share."""

import io
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tonelid.audio.decoders import RawFormat
from tonelid.audio.recording import Recording
from tonelid.errors import TonelidError
from tonelid.model.decision import Policy, parse_priors

STANDARD_INPUT = "-"


def policy_of(arguments: Namespace) -> Policy:
    priors = parse_priors(",".join(arguments.prior))
    policy = Policy(arguments.closed_set, arguments.languages, priors, arguments.min_probability)
    return replace(policy, stop_probability=1) if getattr(arguments, "whole", False) else policy


def raw_of(arguments: Namespace) -> RawFormat | None:
    given = {name: value for name in ("rate", "channels") if (value := getattr(arguments, name)) is not None}
    if given and not arguments.raw:
        raise TonelidError("--rate and --channels describe raw audio, so they need --raw")
    if any(value < 1 for value in given.values()):
        raise TonelidError("--rate and --channels must be at least 1")
    return RawFormat(arguments.raw, **given) if arguments.raw else None


def recording_of(arguments: Namespace) -> Recording:
    source = sys.stdin.buffer if arguments.file == STANDARD_INPUT else arguments.file
    return Recording(source, channel=arguments.channel, track=arguments.track, raw=raw_of(arguments))


def use_utf8_output() -> None:
    """Write standard output as UTF-8 whatever the locale, for a format that programs read."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def print_table(rows: Iterable[Sequence[str]]) -> None:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def format_value(value: object) -> str:
    """Return `value` as the text of a table's cell."""
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else str(value)
