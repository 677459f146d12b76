"""Stage 0: choose the recordings to open, and share them out in batches.

Lengths are not known yet. So a large corpus gets its folds now, and each batch is a queue that is opened only until
it has given its quota of speech: the next recording takes the place of one that is unusable.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from statistics import median

from tonelid.backend.held_out import NO_FOLD
from tonelid.corpus.parts import parts_in
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.data.folds import assign_folds, last_speakers
from tonelid.data.kaldi_tables import read_table
from tonelid.data.selection import group_by, in_turns, shuffled
from tonelid.errors import TonelidError
from tonelid.experiment.work import Work
from tonelid.files import write_lines
from tonelid.settings import Settings
from tonelid.stages.prepare_data.measuring import MOST_COUNTED_SECONDS, Batch, counted_seconds, measured, write_batch

_BATCH_RECORDINGS = 100
_BATCH_SECONDS = 600
_SAMPLED_RECORDINGS = 25
_MARGIN = 1.5  # for the sample's error: a corpus within the caps must not pass for a large one


def plan_batches(work: Work) -> None:
    settings, parts = work.settings, _read_parts(work)
    trained = [one for one in parts.get("train", ()) if one.language not in settings.unseen]
    large = _is_large(settings, [*parts.get("all", ()), *trained])
    folds = _early_folds(settings, parts.get("all", [])) if large else {}
    if folds:
        write_lines(work.early_folds, (f"{name} {fold}" for name, fold in folds.items()))
    work.batches.mkdir()
    for part, utterances in parts.items():
        chosen = large and part in ("all", "train")
        batches = _queues(settings, part, utterances, folds) if chosen else _whole(utterances)
        for number, batch in enumerate(batches):
            write_batch(work.batches / f"{part}-{number:05}", batch)


def outer_folds(settings: Settings, utterances: Sequence[Utterance]) -> dict[str, int]:
    if settings.folds == 1:
        return dict.fromkeys((utterance.id for utterance in utterances), NO_FOLD)
    if not settings.test_last:
        return assign_folds(utterances, settings.folds)
    last = last_speakers(utterances, settings.test_last)
    return {utterance.id: settings.fold if utterance.speaker in last else NO_FOLD for utterance in utterances}


def read_early_folds(work: Work) -> dict[str, int]:
    """Empty unless the corpus is large."""
    return read_table(work.early_folds, int).values


def _read_parts(work: Work) -> dict[str, list[Utterance]]:
    settings, parts = work.settings, {}
    for part in parts_in(work.prepared):
        utterances = read_data_dir(part)
        for utterance in utterances:
            if utterance.language is None:
                raise TonelidError(f"{settings.corpus_dir or part}: {utterance.id} has no language; utt2lang is needed")
            if utterance.source is None:
                raise TonelidError(f"{settings.corpus_dir or part}: {utterance.id} has no audio; wav.scp is needed")
        parts[part.name] = [one for one in utterances if settings.uses(one.language) or part.name == "test"]
    return parts


def _is_large(settings: Settings, utterances: Sequence[Utterance]) -> bool:
    """Whether a language is well over both caps together. Every fold gets the same answer."""
    enough = _MARGIN * 3600 * (settings.max_hours + settings.max_test_hours)
    languages = (group_by(own, "recording") for own in sorted(group_by(utterances, "language"), key=len, reverse=True))
    return any(
        len(own) * MOST_COUNTED_SECONDS > enough and len(own) * _typical_seconds(own) > enough for own in languages
    )


def _typical_seconds(recordings: Sequence[Sequence[Utterance]]) -> float:
    """From a sample: the median, which a few long ones cannot sway, less the share that is unusable."""
    by_first = {own[0]: own for own in recordings}
    sample = shuffled(by_first)[:_SAMPLED_RECORDINGS]
    usable = [seconds for first in sample if (seconds := counted_seconds(measured(by_first[first])))]
    return median(usable) * len(usable) / len(sample) if usable else 0.0


def _early_folds(settings: Settings, utterances: Sequence[Utterance]) -> dict[str, int]:
    """A language's only utterance gets none: it is split by time, once its length is known."""
    return outer_folds(settings, [one for own in group_by(utterances, "language") if len(own) > 1 for one in own])


def _whole(utterances: Sequence[Utterance]) -> Iterator[Batch]:
    recordings = group_by(utterances, "recording")
    for start in range(0, len(recordings), _BATCH_RECORDINGS):
        yield Batch(recordings[start : start + _BATCH_RECORDINGS])


def _queues(
    settings: Settings, part: str, utterances: Sequence[Utterance], folds: Mapping[str, int]
) -> Iterator[Batch]:
    """Each language's training speech and its test speech, dealt out like cards so that the batches are alike."""
    sides: dict[tuple[str | None, bool], list[Utterance]] = defaultdict(list)
    for one in utterances:
        if part == "all" and one.id not in folds:
            yield Batch([[one]])
        elif (tested := part == "all" and folds[one.id] == settings.fold) or one.language not in settings.unseen:
            sides[one.language, tested].append(one)
    for (_, tested), own in sides.items():
        if tested and settings.test_last:
            yield from _whole(own)
            continue
        recordings = group_by(in_turns(own), "recording")
        seconds = 3600 * (settings.max_test_hours if tested else settings.max_hours)
        count = ceil(min(seconds / _BATCH_SECONDS, len(recordings) / _BATCH_RECORDINGS))
        yield from (Batch(recordings[first::count], seconds / count) for first in range(count))
