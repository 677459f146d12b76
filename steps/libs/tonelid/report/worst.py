"""The wrong answers that the default system was surest of, and the recordings that they were cut from."""

import numpy as np

from tonelid.backend.task import NO_SPEECH
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.data.trials import Piece, cut_from, read_pieces, whole
from tonelid.experiment.work import Work
from tonelid.report.outcomes import Outcomes
from tonelid.report.sounds import Sounds
from tonelid.report.tables import Table

_UTTERANCES, _TRIALS = 10, 4


def worst_errors(outcomes: Outcomes, system: str, name: str, sounds: Sounds) -> Table:
    answers = outcomes.answers[system][name]
    trials, confidence = answers.trials, answers.confidence
    wrong = np.flatnonzero(~answers.right & (answers.decisions != NO_SPEECH))
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")][: _TRIALS if outcomes.lengths[name] else _UTTERANCES]
    clips: dict[int, list[str]] = {}
    for origin in np.unique(trials.origins[worst]):
        own = worst[trials.origins[worst] == origin]
        clips.update(zip(own, clips_of(outcomes.having(name)[origin], name, trials.ids[own].tolist()), strict=True))
    rows = []
    for row in worst:
        role = "target" if trials.truth[row] >= 0 else "unseen" if trials.unseen[row] else "non-target"
        spoken, answer = str(trials.languages[row]), str(answers.decisions[row])
        rows.append([spoken, role, answer, f"{100 * confidence[row]:.1f}", "\n".join(clips[row])])
    title = f"{outcomes.title(name).capitalize()}: {len(worst)} of {len(wrong)} wrong answers"
    played = [sounds.of(outcomes.having(name)[trials.origins[row]], name, str(trials.ids[row])) for row in worst]
    return Table(title, "", ["spoken", "role", "answer", "sure (%)", "clips"], rows, played)


def clips_of(work: Work, name: str, trials: list[str]) -> list[list[str]]:
    """For each trial, its files within the corpus, with times where it is only part of one."""
    utterances = {utterance.id: utterance for utterance in read_data_dir(work.test)}
    directory = work.data_dir(name)
    pieces = read_pieces(directory) if cut_from(directory) else {key: [whole(utterances[key])] for key in trials}
    return [[describe_piece(work, utterances[piece.utterance], piece) for piece in pieces[trial]] for trial in trials]


def describe_piece(work: Work, utterance: Utterance, piece: Piece) -> str:
    name = (utterance.source or utterance.id).removeprefix(f"{work.settings.corpus_dir or work.root}/")
    if utterance.channel is not None:
        name += f", channel {utterance.channel + 1}"
    if piece == whole(utterance) and not utterance.start and utterance.end is None:
        return name
    start, end = (utterance.start + time / 1000 for time in (piece.start, piece.end))
    return f"{name} ({start:.1f} to {end:.1f} s{'' if utterance.source else ', with pauses shortened'})"
