"""What stage 0 settled: the languages' roles, the sets, and the shards that hold their items."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tonelid.backend.task import Task
from tonelid.experiment.work import Work
from tonelid.files import numbered_lines, read_json
from tonelid.needs import PHONES

if TYPE_CHECKING:
    from tonelid.backend.held_out import Item


def batches(work: Work) -> list[str]:
    return sorted(path.name for path in work.batches.iterdir())


def shards(work: Work, *splits: str) -> list[str]:
    return [path.name for split in splits or ["*"] for path in sorted(work.shards.glob(f"{split}-[0-9]*"))]


def items_of(work: Work, *splits: str) -> "list[Item]":
    return [item for shard in shards(work, *splits) for item in shard_items(work, shard)]


def shard_items(work: Work, shard: str) -> "list[Item]":
    from tonelid.backend.held_out import Item  # numpy is slow to import, and listing units needs none

    rows = (line.split() for _, line in numbered_lines(work.shards / shard))
    return [
        Item(name, item, language, int(fold), int(length), *corpus)
        for name, item, language, fold, length, *corpus in rows
    ]


def test_sets(work: Work) -> dict[str, int]:
    """Each one's seconds; 0 for whole utterances."""
    return dict(read_json(work.task_file)["test_sets"])


def read_task(work: Work) -> Task:
    from tonelid.data.languages import describe, read_language_table  # slow to import, and listing units needs none

    roles = read_json(work.task_file)
    table = read_language_table(work.settings.language_table)
    rows = {label: describe(label, table) for label in roles["targets"] + roles["non_targets"]}
    tonal = {label: row.tonal for label, row in rows.items()}
    rhythm = {label: row.rhythm for label, row in rows.items()}
    return Task(tuple(roles["targets"]), tuple(roles["non_targets"]), tonal, rhythm)


def recogniser_languages(work: Work) -> list[str]:
    """Those asked for. Other training languages stand in for any that the corpus lacks, and then numbered slots."""
    roles = read_json(work.task_file)
    trained, wanted = roles["targets"] + roles["non_targets"], work.settings.recognisers
    present = [language for language in wanted if language in trained]
    slots = [f"slot {number + 1}" for number in range(len(trained), len(wanted))]  # no label holds a space
    return [*present, *(language for language in trained if language not in present), *slots][: len(wanted)]


def stream_units(work: Work, names: Iterable[str]) -> list[str]:
    """A stream that needs phones is fitted once for each recogniser."""
    parts = {name: recogniser_languages(work) if PHONES in work.record["needs"][name] else [""] for name in names}
    return [f"{name} {part}".strip() for name in parts for part in parts[name]]
