"""The demo corpus: espeak-ng speaks random common words of the paper's 16 languages, with timed phones."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
import wordfreq

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.corpus import (
    CTM_NAME,
    SILENCE,
    Label,
    Settings,
    TonelidError,
    Utterance,
    file_source,
    make_id,
    write_ctm,
    write_data_dir,
)
from tonelid.files import replacing
from tonelid.phonetics.espeak import Speaker, pronounce, synthesise

# Each language's word list in wordfreq, which has none for Cantonese.
WORD_LISTS = {
    "yue": "zh", "cmn": "zh", "vie": "vi", "jpn": "ja", "eng": "en", "fas": "fa", "fra": "fr", "deu": "de",
    "hin": "hi", "kor": "ko", "spa": "es", "tam": "ta", "ara": "ar", "msa": "ms", "rus": "ru", "swe": "sv",
}  # fmt: skip

# Every language has the same speakers, so a voice says nothing about its language. Each of these variants sets
# its own pitch, overriding the language's, and has no echo, which would blur the phone boundaries.
SPEAKERS = {
    "train": (
        Speaker("m1", 45, 55, 165),
        Speaker("f1", 55, 50, 180),
        Speaker("m3", 60, 45, 190),
        Speaker("linda", 40, 70, 155),
        Speaker("m4", 50, 60, 175),
        Speaker("steph", 55, 65, 195),
        Speaker("m6", 40, 50, 150),
        Speaker("Andrea", 45, 55, 170),
        Speaker("m7", 65, 45, 160),
        Speaker("anika", 35, 45, 185),
        Speaker("paul", 55, 60, 200),
        Speaker("Nguyen", 50, 40, 170),
    ),
    "test": (
        Speaker("m8", 60, 55, 170),
        Speaker("belinda", 45, 65, 185),
        Speaker("michel", 50, 50, 190),
        Speaker("grandma", 60, 40, 160),
    ),
}
VOCABULARY_SIZE = 2000
PHRASE_PHONES = (12, 28)
PAUSE_SECONDS = (0.15, 0.4)
SHORTEST_SECONDS, USUAL_SECONDS, LONGEST_AIM_SECONDS = 3.0, 6.0, 8.0  # the last phrase may overshoot the aim
NOISE_BELOW_SPEECH_DB = (30, 40)


class Take(NamedTuple):
    text: str
    samples: Floats
    labels: list[Label]


def prepare(corpus_dir: Path, out_dir: Path, settings: Settings) -> None:
    languages = _languages(settings)
    seconds_each = 60 * settings.demo_minutes / sum(map(len, SPEAKERS.values()))
    utterances: dict[str, list[Utterance]] = {part: [] for part in SPEAKERS}
    labels: dict[str, dict[str, list[Label]]] = {part: {} for part in SPEAKERS}
    for language in languages:
        random = np.random.default_rng(list(language.encode()))
        phrases = _phrases(language, random)
        for part, speakers in SPEAKERS.items():
            for speaker in speakers:
                voice = speaker.variant.lower()
                speaker_id = make_id(language, voice)
                for index, take in enumerate(_takes(phrases, language, speaker, seconds_each, random)):
                    name = make_id(language, voice, f"{index:04d}")
                    path = out_dir / "audio" / language / f"{name}.flac"
                    with replacing(path) as temporary:
                        soundfile.write(temporary, take.samples, SAMPLE_RATE, "PCM_16", compression_level=0)
                    duration = len(take.samples) / SAMPLE_RATE
                    utterances[part].append(
                        Utterance(
                            name, name, file_source(path), speaker_id, language, text=take.text, duration=duration
                        )
                    )
                    labels[part][name] = take.labels
    for part in SPEAKERS:
        write_data_dir(out_dir / part, utterances[part])
        write_ctm(out_dir / part / CTM_NAME, labels[part])


def _languages(settings: Settings) -> list[str]:
    roles = {"targets": settings.targets, "non_targets": settings.non_targets, "unseen": settings.unseen}
    for setting, languages in roles.items():
        for language in languages:
            if language not in WORD_LISTS:
                raise TonelidError(
                    f"{setting}: the demo cannot speak {language}; choose from {' '.join(sorted(WORD_LISTS))}"
                )
    return sorted(set().union(*roles.values()) if settings.targets else WORD_LISTS)


def _vocabulary(language: str) -> Iterator[tuple[str, float, int]]:
    """The commonest words that espeak can read, each with its frequency and number of phones."""
    bands = wordfreq.get_frequency_list(WORD_LISTS[language], "small")
    count = 0
    for centibels, words in enumerate(bands):
        for word in words:
            spelt_out = all(unicodedata.category(character)[0] in "LM" for character in word)
            if spelt_out and (pronunciation := pronounce(word, language)):
                yield word, wordfreq.cB_to_freq(-centibels), sum(map(len, pronunciation))
                count += 1
        if count >= VOCABULARY_SIZE:
            return


def _phrases(language: str, random: np.random.Generator) -> Iterator[str]:
    """Endless phrases, whose words are as common as in real text."""
    words, frequencies, lengths = zip(*_vocabulary(language), strict=True)
    shares = np.array(frequencies) / sum(frequencies)
    while True:
        phones = random.integers(*PHRASE_PHONES)
        drawn = random.choice(len(words), phones, p=shares)
        count = np.searchsorted(np.cumsum([lengths[index] for index in drawn]), phones) + 1
        phrase = " ".join(words[index] for index in drawn[:count])
        if pronounce(phrase, language):  # espeak reads some runs of words as a foreign expression
            yield phrase


def _takes(
    phrases: Iterator[str], language: str, speaker: Speaker, seconds: float, random: np.random.Generator
) -> Iterator[Take]:
    """One speaker's utterances: at least one, and about `seconds` in all."""
    for remaining in range(max(1, round(seconds / USUAL_SECONDS)), 0, -1):
        aim = seconds / remaining * (random.uniform(0.6, 1.4) if remaining > 1 else 1)
        half_a_phrase = 0.9
        least = min(max(aim - half_a_phrase, SHORTEST_SECONDS), LONGEST_AIM_SECONDS - half_a_phrase)
        take = _take(phrases, language, speaker, least, random)
        seconds -= len(take.samples) / SAMPLE_RATE
        yield take


def _take(phrases: Iterator[str], language: str, speaker: Speaker, least: float, random: np.random.Generator) -> Take:
    """Phrases between pauses, until they fill `least` seconds."""
    texts: list[str] = []
    pieces = [_pause(random)]
    spoken: list[Label] = []
    while (now := sum(map(len, pieces)) / SAMPLE_RATE) < least:
        texts.append(next(phrases))
        speech = synthesise(texts[-1], language, speaker)
        spoken += [Label(now + start, now + end, symbol) for start, end, symbol in speech.labels if symbol != SILENCE]
        pieces += [soxr.resample(speech.samples, speech.rate, SAMPLE_RATE), _pause(random)]
    return Take(", ".join(texts), _recorded(np.concatenate(pieces), random), _with_silences(spoken, now))


def _pause(random: np.random.Generator) -> Floats:
    return np.zeros(int(random.uniform(*PAUSE_SECONDS) * SAMPLE_RATE), np.float32)


def _recorded(samples: Floats, random: np.random.Generator) -> Floats:
    """At a random level, over light noise: digital silence would give the HMMs zero variances."""
    level = samples.std() * 10 ** (-random.uniform(*NOISE_BELOW_SPEECH_DB) / 20)
    noisy: Floats = samples + level * random.standard_normal(len(samples), np.float32)
    noisy *= random.uniform(0.3, 0.9) / np.abs(noisy).max()
    return noisy


def _with_silences(spoken: list[Label], duration: float) -> list[Label]:
    labels: list[Label] = []
    now = 0.0
    for label in spoken:
        if label.start > now:
            labels.append(Label(now, label.start, SILENCE))
        labels.append(label)
        now = label.end
    return [*labels, Label(now, duration, SILENCE)]
