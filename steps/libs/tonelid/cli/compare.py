"""utils/compare.sh"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from tonelid.cli.common import print_table
from tonelid.errors import TonelidError, note
from tonelid.experiment import stamps
from tonelid.experiment.work import Work
from tonelid.report.comparison import Comparison, Experiment, compare, mcnemar

_HEADER = ("set", "trials A", "trials B", "common", "accuracy A", "accuracy B", "B - A", "only A", "only B", "p")


def run(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("utils/compare.sh", description="Compare two experiments on their common trials.")
    parser.add_argument("--system", metavar="NAME", help="the system to compare (default: each model's own default)")
    parser.add_argument("--system-b", metavar="NAME", help="B's system, if it is another")
    parser.add_argument("a", type=Path, metavar="A", help="a finished work directory")
    parser.add_argument("b", type=Path, metavar="B", help="another, or the same")
    arguments = parser.parse_args(words)
    first = _experiment(arguments.a, arguments.system)
    second = _experiment(arguments.b, arguments.system_b or arguments.system)
    comparisons = list(compare(first, second))
    for one in comparisons:
        if one.disputed:
            note(f"{one.name}: left out {one.disputed} trials whose right answer differs, by label or by targets")
    if not any(one.pairs for one in comparisons):
        raise TonelidError(f"{arguments.a} and {arguments.b} have no trial in common; use the same corpus and fold")
    print(f"A: {arguments.a}, {first.system}\nB: {arguments.b}, {second.system}")
    print_table([_HEADER, *map(_row, comparisons)])
    print("only A, only B: trials that it alone got right. p: exact McNemar test, two-sided.")


def _experiment(root: Path, system: str | None) -> Experiment:
    work = Work(root)
    stamps.check_inputs(work, stamps.LAST_STAGE, None)  # it may be from before a setting was added or edited
    return Experiment(work, system)


def _row(one: Comparison) -> list[str]:
    cells = [one.name, *map(str, one.sizes), str(len(one.pairs))]
    if one.pairs:
        first, second = (sum(right) / len(right) for right in zip(*one.pairs, strict=True))
        cells += [f"{first:.1%}", f"{second:.1%}", f"{100 * (second - first):+.1f}", *map(str, one.only_one_right)]
        cells.append(f"{mcnemar(*one.only_one_right):.2g}")
    return cells + ["-"] * (len(_HEADER) - len(cells))
