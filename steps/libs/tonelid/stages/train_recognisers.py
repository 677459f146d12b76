"""Stage 2: train each recogniser from the best labels that the corpus has."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tonelid.data.annotations.labels import CTM_NAME, Label, read_ctm
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.errors import TonelidError
from tonelid.experiment.feature_cache import load_features
from tonelid.experiment.items import read_task, recogniser_languages, shard_items, shards
from tonelid.experiment.work import Work
from tonelid.features.extracted import BROAD, Features
from tonelid.features.frontend import Frontend
from tonelid.features.spectrum import FRAME_RATE
from tonelid.files import read_json, write_json
from tonelid.hmm import broad_classes as broad
from tonelid.hmm import training
from tonelid.hmm.recogniser import Recogniser, Span
from tonelid.hmm.recogniser_set import RecogniserSet, recogniser_path
from tonelid.needs import F0
from tonelid.phonetics.classes import read_class_set
from tonelid.phonetics.espeak import pronounce
from tonelid.phonetics.ipa import UnknownSymbol
from tonelid.recipe_files import class_table

_LEAST_LABELLED_SHARE = 0.25  # of a language's speech or, in a large corpus, this many seconds:
_ENOUGH_LABELLED_SECONDS = 120
_SELF_TRAINED_SHARE = 1 / 6  # of recogniser_minutes: each round decodes all of it
_LONGEST_ALIGNED_SECONDS = 60  # aligning takes memory in the square of the length


def train_phones(work: Work) -> Callable[[str], None]:
    settings, frontend = work.settings, Frontend.load(work.features)
    shape = training.Shape(settings.phone_states, settings.phone_gaussians, settings.hmm_iterations)
    utterances = {utterance.id: utterance for utterance in read_data_dir(work.train)}
    ctm = work.train / CTM_NAME
    labels = read_ctm(ctm) if ctm.exists() else {}

    def informative(name: str) -> tuple[bool, bool]:
        return utterances[name].recording in labels, bool(utterances[name].text)

    def train(language: str) -> None:
        speech = _speech(work, [language], informative)
        observations = {name: frontend.observations(features) for name, features in speech.items()}

        def enough(chosen: Mapping[str, object]) -> bool:
            seconds = sum(speech[name].seconds for name in chosen)
            total = sum(features.seconds for features in speech.values())
            return bool(chosen) and seconds >= min(_LEAST_LABELLED_SHARE * total, _ENOUGH_LABELLED_SECONDS)

        spans = {
            name: _spans(labels[utterances[name].recording], utterances[name], features, frontend.encoder.stride)
            for name, features in speech.items()
            if utterances[name].recording in labels
        }
        if enough(spans):
            source = f"timed labels of {len(spans)} utterances"
            recogniser = training.train_from_labels([observations[name] for name in spans], list(spans.values()), shape)
        elif enough(texts := _pronunciations(language, speech, utterances, shape.states)):
            source = f"a flat start on the text of {len(texts)} utterances"
            recogniser = training.train_from_text([observations[name] for name in texts], list(texts.values()), shape)
            spans = {name: training.align(recogniser, observations[name], words) for name, words in texts.items()}
        else:
            # Units need no language of their own, and serve all languages better if drawn from all.
            seed, languages = recogniser_languages(work).index(language), read_task(work).languages
            speech = _speech(work, languages, bool, share=_SELF_TRAINED_SHARE, seed=seed)
            source, spans = f"the audio alone of {len(speech)} utterances in all languages (self-trained units)", {}
            pooled = list(map(frontend.observations, speech.values()))
            recogniser = training.train_units(pooled, settings.self_trained_units, shape, seed)
        recogniser = replace(recogniser, insertion_penalty=settings.insertion_penalty, source=source)
        recogniser.save(recogniser_path(work.hmm, language))
        write_json(_alignment_path(work, language), spans)

    return train


def train_broad(work: Work) -> Callable[[str], None]:
    def train(_: str) -> None:
        languages = recogniser_languages(work)
        recognisers = RecogniserSet(work.hmm, Frontend.load(work.features).encoder.stride, languages)
        if F0 in work.needs:
            recognisers[BROAD] = _broad_recogniser(work, languages)
        recognisers.save(work.hmm)

    return train


def _broad_recogniser(work: Work, languages: Sequence[str]) -> Recogniser:
    settings, frontend = work.settings, Frontend.load(work.features)
    phones: dict[str, list[Span]] = {}
    for language in languages:
        phones |= read_json(_alignment_path(work, language))
    speech = _speech(work, languages, phones.__contains__)
    if phones:
        class_set = read_class_set(class_table(settings.broad_classes))
        speech = {name: features for name, features in speech.items() if name in phones}
        try:
            labels: list[Sequence[Span]] = [broad.class_spans(phones[name], class_set) for name in speech]
        except UnknownSymbol as error:
            raise TonelidError(f"{work.train / CTM_NAME}: {error}") from None
        examples = broad.class_examples(Counter(span[0] for name in speech for span in phones[name]), class_set)
        labels = [[span for span in spans if span[0] in examples] for spans in labels]
        source = f"the phone recognisers' labels, mapped to {class_set.name}"
    else:
        labels = [broad.acoustic_spans(features, frontend.encoder.stride) for features in speech.values()]
        examples, source = broad.ACOUSTIC_CLASSES, "voicing and loudness, there being no phone labels"
    shape = training.Shape(settings.phone_states, settings.broad_gaussians, settings.hmm_iterations)
    recogniser = training.train_from_labels(list(map(frontend.observations, speech.values())), labels, shape)
    own_examples = tuple(examples.get(unit, unit) for unit in recogniser.units)
    return replace(recogniser, insertion_penalty=settings.insertion_penalty, source=source, examples=own_examples)


def _alignment_path(work: Work, language: str) -> Path:
    return recogniser_path(work.alignments, language).with_suffix(".json")


def _speech(
    work: Work,
    languages: Sequence[str],
    preference: Callable[[str], tuple[bool, ...] | bool],
    share: float = 1.0,
    seed: int = 0,
) -> dict[str, Features]:
    """Training utterances up to the limit: the preferred ones first, else spread over the speakers."""
    places = [
        (shard, row, item.id)
        for shard in shards(work, "train")
        for row, item in enumerate(shard_items(work, shard))
        if not item.length and item.language in languages
    ]
    own_shards = dict.fromkeys(shard for shard, _, _ in places)
    seconds = {shard: [one.seconds for one in load_features(work, shard)] for shard in own_shards}
    shuffled = [places[index] for index in np.random.default_rng(seed).permutation(len(places))]
    chosen: dict[str, dict[int, str]] = {}
    remaining = work.settings.recogniser_minutes * 60 * share
    # Long recordings give only their openings, or one voice would fill the limit. A cut one is too long to be aligned.
    longest = max(remaining / max(len(places), 1), _LONGEST_ALIGNED_SECONDS + 1)
    for shard, row, name in sorted(shuffled, key=lambda place: preference(place[2]), reverse=True):
        if remaining > 0 and seconds[shard][row]:
            chosen.setdefault(shard, {})[row] = name
            remaining -= min(seconds[shard][row], longest)
    return {
        rows[row]: _opening(features, longest)
        for shard, rows in sorted(chosen.items())
        for row, features in enumerate(load_features(work, shard, frames=True))
        if row in rows
    }


def _opening(features: Features, seconds: float) -> Features:
    steps = min(2 * int(seconds * FRAME_RATE / 2), len(features.level))
    count = len(features.frames) * steps // len(features.level)
    frames = features.frames[:count].copy()  # a view would keep the shard
    f0, level = features.f0[:steps], features.level[:steps]
    return replace(features, frames=frames, f0=f0, level=level, window_steps=np.array([steps]))


def _spans(labels: Sequence[Label], utterance: Utterance, features: Features, stride: int) -> list[Span]:
    """Labels in the recording's time, as frames of the utterance's speech."""
    times = features.times()[: len(features.level) : stride] + utterance.start
    edges = np.searchsorted(times, [(label.start, label.end) for label in labels]).tolist()
    return [(label.symbol, start, end) for label, (start, end) in zip(labels, edges, strict=True) if end > start]


def _pronunciations(
    language: str, speech: Mapping[str, Features], utterances: Mapping[str, Utterance], states: int
) -> dict[str, training.Words]:
    texts: dict[str, training.Words] = {}
    for name, features in speech.items():
        text = utterances[name].text
        words = pronounce(text, language) if text and features.seconds <= _LONGEST_ALIGNED_SECONDS else None
        if words and training.fits(words, len(features.frames), states):
            texts[name] = words
    return texts
