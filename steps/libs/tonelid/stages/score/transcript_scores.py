"""Stage 7 of a transcript run: the packed model's decisions, and those of simulated imperfect recognisers."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from tonelid.arrays import Arrays, Floats, Ints, save_arrays
from tonelid.backend.paper import against_best_other
from tonelid.backend.task import Task
from tonelid.experiment.answers import write_answers
from tonelid.experiment.items import read_task, test_sets
from tonelid.experiment.work import Work
from tonelid.model.storage import read_manifest
from tonelid.model.transcript_model import KATZ, TranscriptModel, TranscriptStreams
from tonelid.ngram.bank import ArpaBank
from tonelid.ngram.building import build_models
from tonelid.ngram.noise import ERROR_KINDS, corrupt
from tonelid.ngram.scoring import TokenText
from tonelid.stages.decode.transcript_tokens import load_phones, load_tokenisers


def score(work: Work) -> Callable[[str], None]:
    model, phones = TranscriptModel(work.model, read_manifest(work.model)), load_phones(work, "test")

    def score_set(name: str) -> None:
        own = sorted(one for one in phones if one.item.set == name)
        trials = {one.item.id: TranscriptStreams(model, one.symbols, one.seconds) for one in own}
        for system in model.systems:
            decisions = {trial: model.decide(streams, system) for trial, streams in trials.items()}
            write_answers(work, system, name, decisions, model.usual_priors(system))
        if not test_sets(work)[name]:
            columns = {language: column for column, language in enumerate(model.task.languages)}
            known = [(trials[item.id], columns[item.language]) for item, _, _ in own if item.language in columns]
            fits = {
                system: np.array([(one.scores(system)[column], len(one.tokens(system))) for one, column in known])
                for system in model.systems
                if system not in model.fusions
            }
            save_arrays(work.perplexities, fits)

    return score_set


def simulate_errors(work: Work) -> Callable[[str], None]:
    """Training and test go through the same errors, as they would through one recogniser."""
    task, tokenisers = read_task(work), load_tokenisers(work)
    training = [one for one in load_phones(work, "train") if not one.item.length]
    trials = sorted(one for one in load_phones(work, "test") if one.item.length)
    sets = np.array([one.item.set for one in trials])

    def simulate(name: str) -> None:
        tokeniser = tokenisers[name]
        clean, tests = ([tokeniser.tokenise(one.symbols) for one in group] for group in (training, trials))
        inventory = np.unique(np.concatenate(clean))
        arrays: Arrays = {}
        for kind in ERROR_KINDS:
            for rate in work.settings.error_rates:
                spoil = partial(corrupt, inventory=inventory, kind=kind, rate=rate, generator=np.random.default_rng(0))
                spoilt = [(one.item.language, spoil(tokens)) for one, tokens in zip(training, clean, strict=True)]
                scores = katz_scores(work, task, tokeniser.vocabulary, spoilt, map(spoil, tests))
                arrays |= {f"{set_} {kind} {rate:g}": scores[sets == set_] for set_ in np.unique(sets)}
        save_arrays(work.error_scores / f"{name}.npz", arrays)

    return simulate


def katz_scores(
    work: Work, task: Task, vocabulary: Sequence[str], training: Sequence[tuple[str, Ints]], trials: Iterable[Ints]
) -> Floats:
    """The second paper's method outside any packed model: train on (language, tokens), and score [trial, target]."""
    by_language = {one: [tokens for language, tokens in training if language == one] for one in task.languages}
    with tempfile.TemporaryDirectory() as folder:
        bank, settings = ArpaBank(Path(folder)), work.settings
        build_models(bank, "side", vocabulary, by_language, [KATZ], settings.order, settings.interpolate)
        rows = [bank.per_token(KATZ, {"side": TokenText(tokens, vocabulary)}, task.languages) for tokens in trials]
    return against_best_other(np.reshape(rows, (-1, len(task.languages))))[:, : len(task.targets)]
