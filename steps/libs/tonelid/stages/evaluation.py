"""Stages 0 and 7 for a model that is already packed. Trials are decided as they are heard, so nothing is cached."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tonelid.backend.held_out import Item
from tonelid.backend.task import Task
from tonelid.corpus.parts import parts_in, read_remarks
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.data.language_resolver import LanguageResolver
from tonelid.data.pipes import check_no_shell_command
from tonelid.data.utterance_audio import audio_source
from tonelid.errors import TonelidError, note
from tonelid.experiment.evaluation_dir import is_recipe_set
from tonelid.experiment.items import batches, items_of
from tonelid.experiment.work import Work
from tonelid.files import write_json
from tonelid.model.packed import PackedModel
from tonelid.model.speech_model import SpeechModel
from tonelid.model.storage import read_manifest
from tonelid.model.transcript_model import TranscriptModel, TranscriptStreams
from tonelid.stages.decode.transcript_tokens import Phones, cut_labels
from tonelid.stages.prepare_data.choice import plan_batches
from tonelid.stages.prepare_data.corpora import prepare_corpora
from tonelid.stages.prepare_data.measuring import measure
from tonelid.stages.prepare_data.sets import write_split, write_trials_of
from tonelid.stages.prepare_data.usable import Labels, usable_parts
from tonelid.stages.score.speech_scores import HeardTrial, Verdict, deciders_of, judge, write_verdicts
from tonelid.workers import worker_pool

_TRIALS_A_MESSAGE = 16


def evaluate(work: Work, cores: int, allow_pipes: bool) -> None:
    settings = work.settings
    prepare_corpora(work)
    if not allow_pipes and settings.input == "speech":
        for part in parts_in(work.prepared):
            for source in dict.fromkeys(str(utterance.source) for utterance in read_data_dir(part)):
                check_no_shell_command(source)
    with worker_pool(cores, "spawn") as pool:
        if settings.input == "speech":
            plan_batches(work)
            list(pool.map(partial(_do, measure, work), batches(work)))
        _write_sets(work, read_manifest(work.model))
        _score(work, pool)


def _write_sets(work: Work, manifest: Mapping[str, Any]) -> None:
    task, (utterances, labels, notes) = Task.of_model(manifest), _usable(work)
    resolver = LanguageResolver(manifest["names"])
    resolved = {label: resolver.find_label(label) for label in sorted({str(one.language) for one in utterances})}
    if same := {label: model_label for label, model_label in resolved.items() if model_label not in (None, label)}:
        notes.append(f"Taken as the model's labels: {', '.join(f'{label} as {own}' for label, own in same.items())}.")
        utterances = [replace(one, language=same.get(str(one.language), one.language)) for one in utterances]
    sets = write_split(work, "test", utterances, labels)
    for name in sets:
        write_trials_of(work, name, task.targets)
    tested = {str(one.language) for one in utterances}
    if unseen := sorted(tested - set(task.languages)):
        notes.append(f"Not in the model, so right only when called unknown: {' '.join(unseen)}.")
    for label in unseen:
        if related := resolver.find_matches(label) or list(filter(None, [resolver.find_related_label(label)])):
            notes.append(f"To test {label} as the model's {' or '.join(related)}, give it that label.")
    if untested := [target for target in task.targets if target not in tested]:
        notes.append(f"No test data for the targets: {' '.join(untested)}.")
    for message in notes:
        note(message)
    notes += read_remarks(work.prepared)
    write_json(work.task_file, {"unseen": unseen, "test_sets": sets, "notes": notes})


def _usable(work: Work) -> tuple[list[Utterance], Labels, list[str]]:
    """Every part of the corpus as one. Laying a transcript run's own sets out again would move their trials."""
    parts, labels, notes = usable_parts(work, laid_out=is_recipe_set(Path(work.settings.corpus_dir)))
    utterances = [one for part in parts.values() for one in part]
    if not utterances:
        raise TonelidError(f"{work.settings.corpus_dir}: nothing usable to test on")
    [(name, times)] = Counter(one.id for one in utterances).most_common(1)
    if times > 1:
        raise TonelidError(f"{work.settings.corpus_dir}: {name} is in two parts; evaluate one of them")
    if len(parts) > 1:
        notes.append(f"All of the corpus's parts are tested on: {', '.join(parts)}.")
    return utterances, {name: own for part in labels.values() for name, own in part.items()}, notes


def _score(work: Work, pool: Executor) -> None:
    items = items_of(work)
    if work.settings.input == "speech":
        model: PackedModel[Any] = (speech_model := SpeechModel(work.model, work.settings.device))
        for encoder in speech_model.encoders():
            encoder.fetch()  # once, not by every worker
        verdicts = pool.map(partial(_do, _hearer, work), items, chunksize=_TRIALS_A_MESSAGE)
    else:
        model = _transcript_model(work)
        verdicts = pool.map(partial(_read, work), cut_labels(work, "test"), chunksize=_TRIALS_A_MESSAGE)
    by_set: dict[str, dict[str, Verdict]] = defaultdict(dict)
    progress = tqdm(verdicts, total=len(items), unit=" trials", leave=False, disable=None)
    for item, verdict in zip(items, progress, strict=True):
        by_set[item.set][item.id] = verdict
    for name, own in by_set.items():
        write_verdicts(work, model, name, own)


# The rest runs in the workers, each of which loads the model once.


_loaded = cache(lambda prepare, work: prepare(work))


def _do(prepare: Callable[[Work], Callable[[Any], Any]], work: Work, unit: object) -> Any:
    return _loaded(prepare, work)(unit)


def _hearer(work: Work) -> Callable[[Item], Verdict]:
    model, samples = SpeechModel(work.model, work.settings.device), audio_source(work.data)
    deciders = deciders_of(work, model)

    def hear(item: Item) -> Verdict:
        passages = model.extractor.frontend.sampled_passages(samples(item.set, item.id))
        whole = model.extractor.extract(passages, model.needs())
        whole = replace(whole, scout=model.extractor.scouted(passages))
        return judge(model, deciders, HeardTrial(whole, lambda: passages, item.language))

    return hear


def _read(work: Work, phones: Phones) -> Verdict:
    model = _transcript_model(work)
    streams = TranscriptStreams(model, phones.symbols, phones.seconds)
    return Verdict({system: model.decide(streams, system) for system in model.systems}, {})


@cache
def _transcript_model(work: Work) -> TranscriptModel:
    return TranscriptModel(work.model, read_manifest(work.model))
