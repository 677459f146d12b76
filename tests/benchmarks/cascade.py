"""The ready model's cascade on VoxLingua107 dev, beside --whole, Whisper-small's own detection and ECAPA.

Usage: python tests/benchmarks/cascade.py WORLD_WORK_DIR [EVERY_NTH_CLIP_IS_TIMED]

Each half of the videos goes to a model that was refitted, thresholds and all, without them. Accuracy is over all the
clips, from the recipe's features. Times are of `identify` on one core, in turn with the peers, without loading or
reading. ECAPA is SpeechBrain's network (pip install speechbrain) with random weights, which take the same time.
"""

import sys
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import common  # isort: skip  # noqa: F401
import numpy as np

from tonelid import Identifier, Policy
from tonelid.arrays import load_arrays
from tonelid.audio.recording import read_audio
from tonelid.backend.cascade import EARLY, LARGE, LATE, SCOUT
from tonelid.experiment.feature_cache import load_held_out, load_split
from tonelid.experiment.work import Work
from tonelid.model.cascade import climb, replayed
from tonelid.model.speech_model import SpeechModel
from tonelid.stages.pack_model.fuse import HeldOutStreams
from tonelid.stages.pack_model.second_opinion import logits_path
from tonelid.stages.train_streams import fitted_scores, held_out_scores
from world_refits import without_videos

WHOLE = Policy(stop_probability=1)
PEER_CLIPS = 12  # Whisper pads every clip to 30 s, so its time hardly varies


def accuracy(work, halves):
    features = {item: own for item, own in load_split(work, vectors=True) if item.corpus == "voxlingua107"}
    answers, systems = defaultdict(list), Counter()
    for folder, clips in halves:
        model = SpeechModel(folder)
        print("Thresholds:", model.thresholds)
        large, passages = model.large and model.large.hear, model.extractor.frontend.sampled_passages
        for item, source in clips:
            if large:  # stage 6 has heard most of the doubtful clips
                path = logits_path(work, model.large, item)
                model.large.hear = (lambda *_, path=path: load_arrays(path)["logits"]) if path.exists() else large
            ladder = replayed(model, features[item], lambda source=source, cut=passages: cut(read_audio(source)))
            system, heard = climb(model, ladder, Policy())
            systems[system] += 1
            for name, decision in (
                ("cascade", model.decide(heard, system)),
                ("fused", model.decide(features[item], "fused")),
            ):
                answers[name].append(
                    (decision.language == item.language, decision.probabilities.get(decision.language, 0))
                )
    for name, own in answers.items():
        right, chance = np.transpose(own)
        misled = np.mean((chance > 0.95) > right)
        print(f"{name}: right {right.mean():.1%}; wrong and over 95% sure {misled:.1%} (n={len(own)})")
    print("Decided by:", {name: f"{count / systems.total():.0%}" for name, count in systems.most_common()}, flush=True)
    return LARGE in systems


def left_out(work):
    """From stage 5's held-out scores, under the model's own fusions and thresholds."""
    model, (items, _) = SpeechModel(work.model), load_held_out(work)
    scores = held_out_scores({name: fitted_scores(work, name) for name in model.streams}, model.task)
    streams = HeldOutStreams(model.task, items, scores)
    whole = sureness, wrong = streams.outcomes(model.fusions["fused"], model.unknown_prior)[1]
    for name in filter(model.thresholds.get, (LATE, EARLY, SCOUT)):
        step = streams.outcomes(model.fusions[name], model.unknown_prior)[1]
        sureness, wrong = np.where(step.sureness > model.thresholds[name], step, (sureness, wrong))
    clips = (items.corpora == "voxlingua107") & (items.cut_to == 0)
    for name, (chance, named) in {"cascade": (sureness, wrong), "fused": whole}.items():
        rates = np.mean(named[clips]), np.mean((named * chance)[clips] > 0.95)
        print("{}, its language left out: named {:.1%}; over 95% sure {:.1%} (n={})".format(name, *rates, clips.sum()))


def ecapa():
    import torch
    from speechbrain.lobes.features import Fbank
    from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN

    torch.set_num_threads(1)
    bank, network = Fbank(n_mels=60), ECAPA_TDNN(60, lin_neurons=256, channels=[1024] * 4 + [3072]).eval()
    return torch.inference_mode()(lambda samples: network(bank(torch.from_numpy(samples)[None])))


def speed(halves, step, has_large):
    from whisper_peer import load_whisper

    peers, seconds, right = (
        {"Whisper-small": load_whisper("openai/whisper-small").detect_language},
        defaultdict(list),
        [],
    )
    peers |= {} if has_large else {"ECAPA": ecapa()}
    for folder, clips in halves:
        (identifier := Identifier(folder)).preload()
        ours = partial(identifier.identify, rate=16000)
        rivals = peers | ({} if has_large else {"--whole": partial(ours, policy=WHOLE)})
        for number, (item, source) in enumerate(timed := clips[::step]):
            samples, with_peers = read_audio(source), number % max(2 * len(timed) // PEER_CLIPS, 1) == 0
            for name, function in ({"cascade": ours} | (rivals if with_peers else {})).items():
                started = time.process_time()
                answer = function(samples)
                seconds[name].append((time.process_time() - started, len(samples)))
                right += [answer.language == item.language] if name == "cascade" else []
    length, peer = np.mean(seconds["cascade"], axis=0)[1], np.mean(seconds["Whisper-small"], axis=0)[0]
    print(f"Through identify: right {np.mean(right):.1%}")
    for name, own in seconds.items():
        each = peer if name == "Whisper-small" else length * np.divide(*np.sum(own, axis=0))
        print(f"{name}: {each:.3f} s a clip of {length / 16000:.1f} s, 1/{peer / each:.1f} of Whisper's (n={len(own)})")


def main(work, step=1):
    halves = [without_videos(work, half) for half in (0, 1)]
    halves = [(folder, [clip for clip in clips if clip[0].corpus == "voxlingua107"]) for folder, clips in halves]
    has_large = accuracy(work, halves)
    left_out(work)
    if step:
        speed(halves, step, has_large)


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()), *map(int, sys.argv[2:]))
