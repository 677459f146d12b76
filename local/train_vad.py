"""Refit the speech detectors. The same folders give the same weights."""

import argparse
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import wordfreq
from numpy.random import Generator
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from synthetic_sounds import beastly, ensemble, repeated, synthetic_sound

from tonelid.arrays import Arrays, Floats, load_records, save_fields, save_records
from tonelid.audio import augment
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.decoders import AUDIO_SUFFIXES
from tonelid.audio.recording import read_audio
from tonelid.corpus import find_files
from tonelid.features.encoder import WINDOW_STEPS
from tonelid.features.passages import LEAST_SPEECH_STEPS
from tonelid.features.runs import even_slices
from tonelid.features.spectrum import HOP, power_spectrum
from tonelid.features.vad import (
    DILATIONS,
    STEP_FRAMES,
    WEIGHTS,
    LightVad,
    Probe,
    affine,
    level_gate,
    light_features,
    taps,
)
from tonelid.features.whisper.checkpoint import find_checkpoint
from tonelid.features.whisper.whisper_encoder import WhisperEncoder
from tonelid.phonetics.espeak import Speaker, pronounce, synthesise

FOLDS = 3
PROBE_LAYERS = {"whisper-small": 4, "whisper-tiny": 2}
_SPEECH_FILES, _SPOKEN_PHRASES = 2400, 320
_LIGHT_EXAMPLES, _PROBE_EXAMPLES = 17000, 3600
_WIDTH, _EPOCHS, _BATCH = 44, 7, 24
_LANGUAGES = ("zh", "vi", "ja", "en", "fa", "fr", "de", "hi", "ko", "es", "ta", "ar", "ms", "ru", "sv")
_VOICES = "m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5 linda steph Andrea anika paul Nguyen klatt croak".split()  # noqa: SIM905


class Example(NamedTuple):
    samples: Floats  # gated, like the rest
    power: Floats
    labels: Floats  # 1 for each frame of speech
    fold: int  # that of all the recorded sounds and music in it


def audio_files(folder: Path) -> list[Path]:
    return sorted(find_files(folder, AUDIO_SUFFIXES))


def sound_kinds(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir())


@cache
def _early_encoder(name: str) -> WhisperEncoder:
    return WhisperEncoder(replace(find_checkpoint(f"openai/{name}", 0), layers=[PROBE_LAYERS[name]]))


def probed_frames(name: str, power: Floats) -> list[Floats]:
    """What the encoder's probe hears in each window."""
    windows = (power[2 * part.start : 2 * part.stop] for part in even_slices(len(power) // 2, WINDOW_STEPS // 2))
    return [_early_encoder(name).middle_frames(window) for window in windows]


def espeak_phrases(random: Generator, voices: Sequence[str], languages: Sequence[str]) -> Iterator[Floats]:
    words = {tag: wordfreq.top_n_list("zh" if tag == "yue" else tag, 1000, "small") for tag in languages}
    while True:
        language = str(random.choice(languages))
        text = " ".join(word for word in random.choice(words[language], 14) if pronounce(word, language))
        if text and pronounce(text, language):
            pitch, pitch_range, pace = random.integers([25, 30, 135], [75, 80, 215]).tolist()
            spoken = synthesise(text, language, Speaker(str(random.choice(voices)), pitch, pitch_range, pace))
            yield read_audio(spoken.samples, spoken.rate)


def examples(arguments: argparse.Namespace) -> Iterator[Example]:
    """Speech, other sound, or one after the other, degraded alike so that the damage says nothing of the label."""
    random = np.random.default_rng(0)
    files = [path for folder in arguments.speech for path in audio_files(folder)]
    voices = [read_audio(files[index]) for index in random.permutation(len(files))[:_SPEECH_FILES]]
    voices += islice(espeak_phrases(random, _VOICES, [*_LANGUAGES, "yue"]), _SPOKEN_PHRASES)
    voices = [trimmed for voice in voices if len(trimmed := _trimmed(voice)) > SAMPLE_RATE]
    sounds, music = (
        [[read_audio(path) for kind in kinds[fold::FOLDS] for path in audio_files(kind)] for fold in range(FOLDS)]
        for kinds in (sound_kinds(arguments.sounds), arguments.music)
    )
    for number in count():
        fold = int(random.integers(FOLDS))
        parts, labels = [], []
        order = random.permutation(2)[: 2 if random.random() < 0.12 else 1]
        for is_speech in order:
            length = HOP * int(random.integers(70, 150) if random.random() < 0.2 else random.integers(150, 520))
            if is_speech:
                voice = _pick(voices, random)
                part = augment.excerpt(voice, random, min(length, len(voice)))
                part = augment.speed(part, random.uniform(0.85, 1.25)) if random.random() < 0.3 else part
            elif number > 2 * _PROBE_EXAMPLES and random.random() < 0.3:  # only the light detector mistakes music
                part = ensemble(sounds[fold] + music[fold], random, length)
            else:
                part = _other_sound(random, length, sounds[fold], music[fold], voices)
            if random.random() < 0.7:
                under = [_other_sound(random, length, sounds[fold], music[fold], ()), _pick(music[fold], random)]
                part = augment.degrade(part, random, under)
            part = part[: len(part) // HOP * HOP]
            parts.append(part * float(random.uniform(0.03, 0.1) / (part.std() + 1e-9)))
            labels.append(np.full(len(part) // HOP, is_speech, np.float32))
        samples = np.concatenate(parts).astype(np.float32)
        power = power_spectrum(samples - samples.mean())
        passed = np.flatnonzero(level_gate(power))
        passed = passed[: len(passed) // 2 * 2]
        if len(passed) >= LEAST_SPEECH_STEPS:
            yield Example(samples.reshape(-1, HOP)[passed].ravel(), power[passed], np.concatenate(labels)[passed], fold)


def _pick(choices: Sequence[Floats], random: Generator) -> Floats:
    return choices[int(random.integers(len(choices)))]


def _trimmed(voice: Floats) -> Floats:
    """Without its long pauses, which would be labelled speech once music filled them."""
    power = power_spectrum(voice)
    return voice[: len(power) * HOP].reshape(-1, HOP)[level_gate(power)].ravel()


def _other_sound(
    random: Generator, length: int, sounds: Sequence[Floats], music: Sequence[Floats], voices: Sequence[Floats]
) -> Floats:
    draw = random.random()
    if draw < 0.08 and voices:
        return beastly(_pick(voices, random), random, length)
    if draw < 0.42:
        return synthetic_sound(random, length)
    factor = 1.0 if random.random() < 0.3 else float(np.exp(random.uniform(-0.9, 0.6)))
    source = _pick(sounds if draw < 0.8 else music, random)
    sound = augment.excerpt(
        augment.speed(augment.excerpt(source, random, int(length * factor)), factor), random, length
    )
    if random.random() < 0.15:
        start = max(int(np.abs(sound).argmax()) - 800, 0)
        size = int(random.integers(1600, 8000))
        sound = repeated(np.resize(sound[start : start + size], size) * np.hanning(size) ** 0.3, random, length)
    return sound[::-1].copy() if random.random() < 0.15 else sound


def describe(arguments: argparse.Namespace) -> dict[str, list[Arrays]]:
    """Each detector's training records, which hold rows, their labels and their folds."""
    names = ["light", *PROBE_LAYERS]
    key = hashlib.sha256(repr((arguments.speech, arguments.sounds, arguments.music)).encode()).hexdigest()[:12]
    paths = {name: arguments.cache / f"{name}-{key}.npz" for name in names} if arguments.cache else {}
    if paths and all(path.exists() for path in paths.values()):
        return {name: load_records(path) for name, path in paths.items()}
    records: dict[str, list[Arrays]] = {name: [] for name in names}
    for index, (samples, power, labels, fold) in enumerate(islice(examples(arguments), _LIGHT_EXAMPLES)):
        described = {"light": (light_features(samples, power), labels[::STEP_FRAMES])}
        for name in PROBE_LAYERS if index < _PROBE_EXAMPLES else ():
            frames = np.concatenate(probed_frames(name, power))
            seconds = even_slices(len(frames), 55)
            means = np.array([frames[second].mean(axis=0) for second in seconds])
            described[name] = means, np.array([labels[::2][second].mean() for second in seconds])
        for name, (rows, truth) in described.items():
            records[name].append({"rows": rows.astype(np.float16), "labels": truth, "folds": np.array([fold])})
    for name, path in paths.items():
        save_records(path, records[name])
    return records


def fit_probe(records: Sequence[Arrays], layer: int) -> Probe:
    rows, labels = (np.concatenate([record[name] for record in records]) for name in ("rows", "labels"))
    pure = labels % 1 == 0
    rows = rows[pure].astype(np.float64)
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    fit = LogisticRegression(C=0.03, class_weight="balanced", max_iter=500).fit((rows - mean) / spread, labels[pure])
    weights = fit.coef_[0] / spread
    return Probe(layer, weights.astype(np.float32), float(fit.intercept_[0] - mean @ weights))


def fit_light(records: Sequence[Arrays]) -> LightVad:
    """By AdamW with a cosine schedule."""
    random = np.random.default_rng(0)
    shapes = [(records[0]["rows"].shape[1] + 1, _WIDTH), *[(3 * _WIDTH + 1, _WIDTH)] * len(DILATIONS), (_WIDTH + 1, 1)]
    matrices = [random.normal(0, 0.7 / shape[0] ** 0.5, shape).astype(np.float32) for shape in shapes]
    means, squares = ([np.zeros_like(matrix) for matrix in matrices] for _ in range(2))
    order = np.concatenate([random.permutation(len(records)) for _ in range(_EPOCHS)])
    batches = np.array_split(order, len(order) // _BATCH)
    for step, batch in enumerate(batches, 1):
        rate = float(2e-3 * min(step / 100, 1) * (1 + np.cos(np.pi * step / len(batches))))
        gradients = _gradients(matrices, [records[index] for index in batch], random)
        for matrix, mean, square, gradient in zip(matrices, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            matrix -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8) + 0.1 * matrix)
    return LightVad(matrices[0], np.stack(matrices[1:-1]), matrices[-1])


def _gradients(matrices: Sequence[Floats], batch: Sequence[Arrays], random: Generator) -> list[Floats]:
    """Of the cross-entropy. Examples are joined with gaps that are held at zero, so that none hears the next."""
    ends = np.cumsum([len(record["rows"]) + max(DILATIONS) for record in batch])
    rows = np.zeros((ends[-1], len(matrices[0]) - 1), np.float32)
    labels, live = np.zeros((2, ends[-1], 1), np.float32)
    # Hiding some of each example's features keeps the detector from leaning on any one of them.
    shown = random.random((len(batch), rows.shape[1])) > 0.08
    for record, end, mask in zip(batch, ends, shown, strict=True):
        place = slice(end - len(record["rows"]), end)
        rows[place], labels[place, 0], live[place] = record["rows"], record["labels"], 1
        rows[place] *= mask
    inputs, outputs = [rows], [np.maximum(affine(rows, matrices[0]), 0) * live]
    hidden = outputs[0]
    for matrix, dilation in zip(matrices[1:-1], DILATIONS, strict=True):
        inputs.append(taps(hidden, dilation))
        outputs.append(np.maximum(affine(inputs[-1], matrix), 0) * live)
        hidden = hidden + outputs[-1]
    error = (expit(affine(hidden, matrices[-1])) - (0.005 + 0.99 * labels)) * live / live.sum()
    gradients = [np.vstack([hidden.T @ error, error.sum(axis=0)])]
    back = error * matrices[-1][:-1].T
    for layer in reversed(range(len(inputs))):
        error = back * (outputs[layer] > 0)
        gradients.append(np.vstack([inputs[layer].T @ error, error.sum(axis=0)]))
        if layer:
            dilation = DILATIONS[layer - 1]
            before, now, after = np.hsplit(error @ matrices[layer][:-1].T, 3)
            back += now
            back[:-dilation] += before[dilation:]
            back[dilation:] += after[:-dilation]
    return gradients[::-1]


def add_sound_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sounds", type=Path, required=True, help="a folder with a folder for each kind of sound")
    parser.add_argument("--music", type=Path, nargs="+", required=True, help=f"a folder for each kind, {FOLDS} or more")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, nargs="+", required=True, help="folders of speech")
    add_sound_options(parser)
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="the folder for the weights (default: the package's)")
    parser.add_argument("--held-out", type=Path, help="also fit without each fold of kinds, for the benchmark")
    parser.add_argument("--cache", type=Path, help="keep the features here; empty it if the audio or the code changes")
    arguments = parser.parse_args()
    if min(len(arguments.music), len(sound_kinds(arguments.sounds))) < FOLDS:
        parser.error(f"it takes at least {FOLDS} kinds of sound, and of music")
    folders = {FOLDS: arguments.out}
    if arguments.held_out:
        folders |= {fold: arguments.held_out / str(fold) for fold in range(FOLDS)}
    for name, records in describe(arguments).items():
        for fold, folder in folders.items():
            kept = [record for record in records if record["folds"][0] != fold]
            detector = fit_light(kept) if name == "light" else fit_probe(kept, PROBE_LAYERS[name])
            save_fields(folder / f"{name}.npz", detector)
            print(folder / f"{name}.npz", flush=True)


if __name__ == "__main__":
    main()
