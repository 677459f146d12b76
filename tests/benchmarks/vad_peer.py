"""The speech detectors beside Silero VAD, on speakers and on kinds of sound and music that they were not trained on."""

import common  # noqa: F401

# isort: split
import argparse
import runpy
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime
from train_vad import (
    FOLDS,
    PROBE_LAYERS,
    add_sound_options,
    audio_files,
    espeak_phrases,
    probed_frames,
    sound_kinds,
)

from tonelid.arrays import Floats, load_fields
from tonelid.audio import augment
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.recording import read_audio
from tonelid.audio.telephone import through_telephone
from tonelid.features.passages import LEAST_SPEECH_STEPS
from tonelid.features.spectrum import FRAME_RATE, HOP, power_spectrum
from tonelid.features.vad import WEIGHTS, LightVad, Probe, level_gate

# Given samples, their power spectrum and a fold, the share of the offered frames that it keeps, and their number.
Detector = Callable[[Floats, Floats, int], tuple[float, int]]
_CLIP = 6 * SAMPLE_RATE


def trials(arguments: argparse.Namespace) -> Iterator[tuple[str, bool, Floats, int]]:
    """Each condition's clips, whether they are speech, and the fold whose weights never met their sound or music."""
    random = np.random.default_rng(1)
    music = [(kind, [read_audio(path) for path in audio_files(kind)]) for kind in arguments.music]
    files = audio_files(arguments.speech)
    for index, choice in enumerate(random.permutation(len(files))[: arguments.clips]):
        speech, kind = read_audio(files[choice])[:_CLIP], index % len(music)
        song = music[kind][1][random.integers(len(music[kind][1]))]
        start = max(int(np.abs(speech).argmax()) - SAMPLE_RATE // 2, 0)
        conditions = {
            "Clean": speech,
            "Music at 0 dB": augment.mix(speech, random, song, 0),
            "Echo of 2 s": augment.echo(speech, random, 2),
            "Clipped by 40 dB": augment.clip(speech, 40),
            "Telephone, noise at 5 dB": through_telephone(augment.noise(speech, random, 5), (300, 3400)),
            "One second": speech[start : start + SAMPLE_RATE],
        }
        yield from ((name, True, samples, kind % FOLDS) for name, samples in conditions.items())
    voices, languages = ["m8", "belinda", "michel", "grandma"], ["yue", "zh", "vi", "ja", "en", "ta", "ar", "sv"]
    yield from (("espeak-ng", True, one, FOLDS) for one in islice(espeak_phrases(random, voices, languages), 40))
    for kind, folder in enumerate(sound_kinds(arguments.sounds)):
        yield from (("Everyday sounds", False, read_audio(path), kind % FOLDS) for path in audio_files(folder))
    for kind, (folder, songs) in enumerate(music):
        yield from (
            (f"Music: {folder.name}", False, one, kind % FOLDS) for one in _spread(songs, 100 if kind == 0 else 25)
        )
    for folder in arguments.other:
        sounds = [read_audio(path) for path in audio_files(folder)]
        yield from ((f"Other: {folder.name}", False, one, FOLDS) for one in _spread(sounds, 50))


def _spread(recordings: list[Floats], count: int) -> Iterator[Floats]:
    """About that many clips of 10 s, or one from each recording if that is more."""
    length = 10 * SAMPLE_RATE
    for samples in recordings:
        each = min(max(round(count / len(recordings)), 1), max(len(samples) // length, 1))
        for part in np.array_split(samples, each):
            if len(part) >= LEAST_SPEECH_STEPS * HOP:
                yield part[max(len(part) - length, 0) // 2 :][:length]


def trained(name: str, folders: list[Path]) -> Detector:
    stored = [load_fields(folder / f"{name}.npz") for folder in folders]

    def detect(samples: Floats, power: Floats, fold: int) -> tuple[float, int]:
        passed = level_gate(power)
        gated = power[passed]
        if len(gated) < LEAST_SPEECH_STEPS:
            return 0, 0
        if name in PROBE_LAYERS:
            probe = Probe(**stored[fold])
            kept = np.concatenate([probe.speech(window) for window in probed_frames(name, gated)]).repeat(2)
        else:
            kept = LightVad(**stored[fold]).speech(samples[: len(power) * HOP].reshape(-1, HOP)[passed].ravel(), gated)
        return float(kept.mean()), int(kept.sum())

    return detect


def rules(path: Path) -> Detector:
    detect_speech = runpy.run_path(str(path))["detect_speech"]
    return lambda samples, power, fold: (np.nan, int(detect_speech(samples, power).sum()))


def silero(path: Path) -> Detector:
    """At its own defaults: on at 0.5, off after 100 ms under 0.35, at least 250 ms, and 30 ms added to each end."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, state = onnxruntime.InferenceSession(path, options), np.zeros((1, 1, 128), np.float32)

    def detect(samples: Floats, power: Floats, fold: int) -> tuple[float, int]:
        chunks = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (64, -len(samples) % 512)), 576)[::512]
        chances = session.run(None, {"input": chunks.copy(), "h": state, "c": state})[0]
        seconds, start, quiet = 0.0, None, None
        for index, chance in enumerate([*chances, 0, 0, 0, 0, 0]):
            if chance >= 0.5:
                start, quiet = index if start is None else start, None
            elif chance < 0.35 and start is not None:
                quiet = index if quiet is None else quiet
                if index - quiet >= 4:
                    seconds += 0.032 * (quiet - start) + 0.06 if quiet - start >= 8 else 0
                    start = quiet = None
        return np.nan, round(seconds * FRAME_RATE)

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, required=True, help="a folder of speech that was not trained on")
    add_sound_options(parser)
    parser.add_argument("--other", type=Path, nargs="*", default=[], help="folders with no speech, never trained on")
    parser.add_argument("--weights", type=Path, default=WEIGHTS, help="train_vad.py's --out")
    parser.add_argument("--held-out", type=Path, required=True, help="its --held-out, with the same sounds and music")
    parser.add_argument("--silero", type=Path, required=True, help="silero_vad_16k_sequence.onnx, from silero-vad")
    parser.add_argument("--rules", type=Path, help="features/speech.py of 0.1.0")
    parser.add_argument("--clips", type=int, default=100, help="of speech, in each condition")
    arguments = parser.parse_args()
    folders = [*(arguments.held_out / str(fold) for fold in range(FOLDS)), arguments.weights]
    detectors = {"Rules": rules(arguments.rules)} if arguments.rules else {}
    detectors["Silero VAD"] = silero(arguments.silero)
    detectors |= {name: trained(name, folders) for name in ("light", *PROBE_LAYERS)}
    errors: dict[str, Counter[str]] = defaultdict(Counter)
    counts: Counter[str] = Counter()
    spent, whole, heard = dict.fromkeys(detectors, 0.0), defaultdict(list), 0.0
    for condition, is_speech, clip, fold in trials(arguments):
        samples = (clip - clip.mean()).astype(np.float32)
        power = power_spectrum(samples)
        counts[condition] += 1
        heard += len(samples) / SAMPLE_RATE
        for name, detect in detectors.items():
            started = time.process_time()
            share, frames = detect(samples, power, fold)
            spent[name] += time.process_time() - started
            errors[condition][name] += (frames >= LEAST_SPEECH_STEPS) != is_speech
            if condition == "Clean":
                whole[name].append(share)
    rows = [["Clips wrong", "Trials", *detectors], ["---"] * (len(detectors) + 2)]
    rows += [[key, str(count), *(str(errors[key][name]) for name in detectors)] for key, count in counts.items()]
    shares = (f"{np.mean(whole[name]):.2%}".replace("nan%", "") for name in detectors)
    rows.append(["Gated frames of clean speech kept", "", *shares])
    rows.append(["Times real time", "", *(f"{heard / spent[name]:.0f}" for name in detectors)])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
