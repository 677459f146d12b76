"""Stage 0: write a split as its utterances, its trials or chunks of each length, and its shards."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tonelid.backend.held_out import NO_FOLD, Item
from tonelid.data.annotations.labels import CTM_NAME, Label, write_ctm
from tonelid.data.datadir import Utterance, make_id, read_data_dir, write_data_dir
from tonelid.data.folds import assign_folds
from tonelid.data.pipes import format_trial_pipe
from tonelid.data.selection import spread
from tonelid.data.trials import Trial, tile, write_pieces
from tonelid.experiment.answers import write_trials
from tonelid.experiment.work import Work, set_name
from tonelid.files import write_lines

_SHARD_SECONDS = 600


def write_split(
    work: Work, split: str, utterances: Sequence[Utterance], labels: Mapping[str, list[Label]]
) -> dict[str, int]:
    """Returns the sets written, with their trials' seconds. A length of which there is no trial has none."""
    write_data_dir(work.data_dir(split), utterances)
    if own_labels := {utt.recording: labels[utt.recording] for utt in utterances if utt.recording in labels}:
        write_ctm(work.data_dir(split) / CTM_NAME, own_labels)
    folds = assign_folds(map(_by_corpus, utterances), work.settings.inner_folds) if split == "train" else {}
    shard_of = _assign_shards(utterances)
    by_id = {utterance.id: utterance for utterance in utterances}
    shards: dict[int, list[Item]] = defaultdict(list)
    for name, shard in shard_of.items():
        shards[shard].append(
            Item(split, name, str(by_id[name].language), folds.get(name, NO_FOLD), 0, by_id[name].corpus)
        )

    lengths = {split: 0}
    for seconds, trials in sorted(_trials(work, split, utterances, folds).items()):
        directory = work.data_dir(set_name(split, seconds))
        lengths[directory.name] = seconds
        named: dict[str, Trial] = {}
        rows = []
        for number, trial in enumerate(trials):
            first = by_id[trial[0].utterance]
            mixed = any(by_id[piece.utterance].speaker != first.speaker for piece in trial)
            name = make_id("mixed" if mixed else first.speaker, f"{seconds}s", f"{number:06}")
            # The recipe reads the pieces; this pipe gives other tools the same audio.
            pipe = format_trial_pipe(directory, name)
            speaker = name if mixed else first.speaker
            rows.append(Utterance(name, name, first.source and pipe, speaker, first.language, duration=seconds))
            named[name] = trial
            item = Item(directory.name, name, str(first.language), folds.get(first.id, NO_FOLD), seconds, first.corpus)
            shards[shard_of[first.id]].append(item)
        write_data_dir(directory, rows)
        write_pieces(directory, named, split)
    for shard, items in shards.items():
        write_lines(work.shards / f"{split}-{shard:05}", (" ".join(map(str, item)) for item in items))
    return lengths


def _by_corpus(utterance: Utterance) -> Utterance:
    """As if each corpus's share of a language were a language of its own."""
    return replace(utterance, language=f"{utterance.language} {utterance.corpus}") if utterance.corpus else utterance


def _trials(
    work: Work, split: str, utterances: Sequence[Utterance], folds: Mapping[str, int]
) -> dict[int, list[Trial]]:
    """No chunk spans two inner folds, or two corpora."""
    groups: dict[str, dict[int, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for utterance in utterances:
        groups[str((_by_corpus(utterance) if split == "train" else utterance).language)][
            folds.get(utterance.id, NO_FOLD)
        ].append(utterance)
    result: dict[int, list[Trial]] = defaultdict(list)
    settings = work.settings
    for language, by_fold in sorted(groups.items()):
        if split == "test" and settings.one_trial_each:
            alone = (tile([utterance], settings.trial_seconds) for utterance in by_fold[NO_FOLD])
            tilings = [{seconds: trials[:1] for seconds, trials in tiling.items()} for tiling in alone]
        else:
            tilings = [tile(group, settings.trial_seconds) for _, group in sorted(by_fold.items())]
        for seconds in settings.trial_seconds:
            trials = [trial for tiling in tilings for trial in tiling[seconds]]
            limits = {"train": int(settings.chunk_minutes * 60 / seconds), "test": settings.most_test_trials(language)}
            result[seconds] += trials if (most := limits.get(split)) is None else spread(trials, most)
    return {seconds: trials for seconds, trials in result.items() if trials}


def _assign_shards(utterances: Sequence[Utterance]) -> dict[str, int]:
    """A shard holds some minutes of one language."""
    shard_of = {}
    shard, seconds, language = -1, 0.0, None
    for utterance in sorted(utterances, key=lambda utt: (str(utt.language), utt.recording, utt.id)):
        if utterance.language != language or seconds >= _SHARD_SECONDS:
            shard, seconds, language = shard + 1, 0.0, utterance.language
        shard_of[utterance.id] = shard
        seconds += utterance.duration or 0
    return shard_of


def write_trials_of(work: Work, name: str, targets: Sequence[str]) -> dict[str, str]:
    """Write a test set's Kaldi `trials` file, and return each trial's language."""
    languages = {utterance.id: str(utterance.language) for utterance in read_data_dir(work.data_dir(name))}
    write_trials(work.data_dir(name) / "trials", languages, targets)
    return languages
