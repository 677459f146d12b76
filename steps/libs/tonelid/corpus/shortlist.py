"""For a corpus too large to list: more clips of a language than any fold can use, found in one pass."""

from collections.abc import Iterable
from itertools import islice

from tonelid.data.selection import Spoken, in_turns
from tonelid.settings import Settings

_CLIP_SECONDS = 2  # under half a read sentence, which leaves spares for the clips that prove unusable
_LEAST_CLIPS = 10_000
_STEP_CLIPS = 200_000


def shortlist(clips: Iterable[Spoken], language: str, settings: Settings) -> tuple[list[Spoken], int]:
    """Clips taken evenly from the speakers, whatever the fold and the order of `clips`; and how many there were."""
    most, remaining = _most_clips(language, settings), iter(clips)
    kept: list[Spoken] = []
    total = 0
    while more := list(islice(remaining, _STEP_CLIPS)):
        kept += more
        total += len(more)
        if most and len(kept) > most:  # what is dropped could only fall further behind
            kept = in_turns(kept)[:most]
    return kept, total


def _most_clips(language: str, settings: Settings) -> int | None:
    if settings.test_last:  # those speakers are tested whole
        return None
    folds = settings.folds
    training = 0 if language in settings.unseen else settings.max_hours * folds / max(folds - 1, 1)
    return max(round(max(training, settings.max_test_hours * folds) * 3600 / _CLIP_SECONDS), _LEAST_CLIPS)
