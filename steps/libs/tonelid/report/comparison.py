"""Two experiments on the trials that they share."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from scipy.special import bdtr

from tonelid.backend.task import UNKNOWN
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.data.kaldi_tables import split_key
from tonelid.data.trials import Piece, cut_from, read_pieces, whole
from tonelid.errors import TonelidError
from tonelid.experiment.work import Work
from tonelid.files import numbered_lines
from tonelid.report.outcomes import Outcomes


class Verdict(NamedTuple):
    expected: str
    right: bool


@dataclass(frozen=True)
class Comparison:
    """Of one test set."""

    name: str
    sizes: tuple[int, int]
    disputed: int  # shared trials that are left out, since the experiments expect different answers to them
    pairs: list[tuple[bool, bool]]  # whether each was right

    @property
    def only_one_right(self) -> tuple[int, int]:
        return self.pairs.count((True, False)), self.pairs.count((False, True))


class Experiment:
    def __init__(self, work: Work, system: str | None) -> None:
        self.work, self._outcomes = work, Outcomes([work])
        self.sets, self.system = self._outcomes.sets, system or self._outcomes.systems[0]
        if self.system not in self._outcomes.answers:
            raise TonelidError(f"{work.root} has no system {system}; it has {', '.join(self._outcomes.answers)}")

    def verdicts(self, name: str, digest: Callable[[str], str]) -> dict[Hashable, Verdict]:
        """By what each trial holds: another fold or corpus gives the same ids to other audio."""
        folder, answers = self.work.data_dir(name), self._outcomes.answers[self.system][name]
        split = cut_from(folder)
        source = self.work.data_dir(split or name)
        utterances = {one.id: one for one in read_data_dir(source)}
        pieces = read_pieces(folder) if split else {key: [whole(one)] for key, one in utterances.items()}
        phones = {} if (source / "wav.scp").exists() else _phone_digests(source / "phones.ctm")

        def content(piece: Piece) -> Hashable:
            one: Utterance = utterances[piece.utterance]
            offset = round(one.start * 1000)
            recording = digest(one.source) if one.source else phones.get(one.id)
            return recording, one.channel, offset + piece.start, offset + piece.end

        trials = answers.trials
        return {
            tuple(map(content, pieces[trial])): Verdict(str(language) if truth >= 0 else UNKNOWN, bool(right))
            for trial, language, truth, right in zip(
                trials.ids, trials.languages, trials.truth, answers.right, strict=True
            )
        }


def compare(first: Experiment, second: Experiment) -> Iterator[Comparison]:
    digest = cache(_audio_digest)
    for name in filter(second.sets.__contains__, first.sets):
        ours, theirs = first.verdicts(name, digest), second.verdicts(name, digest)
        shared = [(ours[key], theirs[key]) for key in ours if key in theirs]
        pairs = [(one.right, other.right) for one, other in shared if one.expected == other.expected]
        yield Comparison(name, (len(ours), len(theirs)), len(shared) - len(pairs), pairs)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value, from the trials that just one of two systems got right."""
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


def _audio_digest(source: str) -> str:
    """A command, or a file that has gone, is known only by its wav.scp value."""
    try:
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return source


def _phone_digests(ctm: Path) -> dict[str, str]:
    digests = defaultdict[str, "hashlib._Hash"](hashlib.sha256)
    for _, line in numbered_lines(ctm):
        utterance, phone = split_key(line)
        digests[utterance].update(phone.encode())
    return {utterance: digest.hexdigest() for utterance, digest in digests.items()}
