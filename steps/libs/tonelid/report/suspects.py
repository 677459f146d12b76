"""The training clips whose labels look wrong, for the page and for a spreadsheet."""

from collections.abc import Sequence
from typing import NamedTuple

from tonelid.backend.held_out import Item
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.data.spreadsheet import format_row
from tonelid.data.trials import whole
from tonelid.experiment.work import Work
from tonelid.files import write_lines
from tonelid.report.sounds import Sounds
from tonelid.report.tables import Table
from tonelid.report.worst import describe_piece

_SHOWN = 10
_COLUMNS = ("utterance", "path", "start", "end", "channel", "label", "sounds_like", "probability", "log_odds")


class Suspect(NamedTuple):
    item: Item
    sounds_like: str
    probability: float  # of that language, among the model's
    log_odds: float  # of that language against the label


def write_suspects(work: Work, suspects: Sequence[Suspect]) -> None:
    rows: list[Sequence[str]] = [_COLUMNS]
    for one, clip in zip(suspects, _utterances(work, suspects), strict=True):
        times = (f"{time:.2f}" for time in (clip.start, clip.start + (clip.duration or 0)))
        place = [clip.id, clip.source or "", *times, "" if clip.channel is None else str(clip.channel)]
        rows.append([*place, one.item.language, one.sounds_like, f"{one.probability:.4f}", f"{one.log_odds:.2f}"])
    write_lines(work.suspects, (format_row(row, "\t") for row in rows))


def suspects_table(work: Work, suspects: Sequence[Suspect], sounds: Sounds) -> Table:
    shown = suspects[:_SHOWN]
    rows = [
        [one.item.language, one.sounds_like, f"{100 * one.probability:.1f}", describe_piece(work, clip, whole(clip))]
        for one, clip in zip(shown, _utterances(work, shown), strict=True)
    ]
    caption = (
        f"Training clips that models fitted without them take for another language: the surest {len(shown)} of "
        f"{len(suspects)}. {work.suspects.name} has them all. Listen before you relabel: the model errs too."
    )
    played = [sounds.of(work, one.item.set, one.item.id) for one in shown]
    return Table("Labels that look wrong", caption, ["label", "sounds like", "sure (%)", "clip"], rows, played)


def _utterances(work: Work, suspects: Sequence[Suspect]) -> list[Utterance]:
    sets = {one.item.set for one in suspects}
    by_id = {(name, clip.id): clip for name in sets for clip in read_data_dir(work.data_dir(name))}
    return [by_id[one.item.set, one.item.id] for one in suspects]
