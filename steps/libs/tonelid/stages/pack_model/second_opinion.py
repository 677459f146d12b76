"""Stage 6: a larger Whisper hears the doubtful held-out clips, to learn how much it counts and when to ask it."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tonelid.arrays import Bools, Floats, load_arrays, save_arrays
from tonelid.backend.calibration import closed_set_weights
from tonelid.backend.cascade import LARGE, Outcome, fit_last_threshold
from tonelid.backend.fusion import Evidence, Fusion, centred, growth, open_set
from tonelid.backend.held_out import HeldOut, Item
from tonelid.cores import usable_cores
from tonelid.data.utterance_audio import audio_source
from tonelid.errors import note
from tonelid.experiment.feature_cache import load_held_out
from tonelid.experiment.work import Work
from tonelid.features.extracted import LARGE_LOGITS, NO_FEATURES
from tonelid.files import file_name
from tonelid.stages.pack_model.fuse import HeldOutStreams
from tonelid.streams.large import LargeStream
from tonelid.workers import in_order

_DOUBTFUL = 0.8
_MOST_CLIPS = 150  # of a corpus of weight 1


def with_second_opinion(
    work: Work, stream: LargeStream, held_out: HeldOutStreams, items: HeldOut, description: Mapping[str, Any]
) -> dict[str, Any]:
    """What changes in the model's description."""
    settings, task, fused = work.settings, stream.task, Fusion.from_description(description["fusions"]["fused"])
    before = held_out.outcomes(fused, settings.unknown_prior)[0]
    weights = items.weights(task.languages, settings.corpus_shares) * (items.cut_to == 0)
    doubtful, shares = np.flatnonzero((before.sureness <= _DOUBTFUL) & (weights > 0)), np.zeros(len(weights))
    balance = np.zeros(len(weights))  # a corpus counts by its weight, however many of its clips are in doubt
    for corpus in np.unique(items.corpora[doubtful]):
        own = doubtful[items.corpora[doubtful] == corpus]
        most = max(round(_MOST_CLIPS * settings.corpus_shares.get(corpus, 1)), 1)
        # By name, so that a refit chooses mostly the same.
        chosen = sorted(own, key=lambda row: zlib.crc32(items.items[row].id.encode()))[:most]
        shares[chosen], balance[chosen] = weights[chosen] * len(own) / len(chosen), most / len(chosen)
    if not (heard := shares > 0).any():
        note("no held-out clip is in doubt, so the larger Whisper will never be asked")
        return {"streams": {name: own for name, own in description["streams"].items() if name != "large"}}
    evidence = with_large_scores(
        stream, held_out.evidence(fused.streams, np.flatnonzero(heard))[0], hear(work, stream, heard)
    )
    truth, balance = items.truth(task.languages)[heard], balance[heard] / balance[heard].mean()
    streams = (*fused.streams, *stream.titles)
    stream_weights = closed_set_weights(centred(evidence), growth(evidence.seconds), truth, balance)
    fusion = replace(fused, streams=streams, weights=stream_weights, judge=fused)
    priors = np.isin(task.languages, task.targets).astype(float)
    answers = open_set(fusion.log_likelihoods(evidence), priors, settings.unknown_prior).argmax(axis=1)
    after = answers != np.where(priors[truth], truth, len(priors))
    loss = settings.cascade_loss * weights.sum() / shares.sum()
    threshold = fit_last_threshold(Outcome(before.sureness[heard], before.wrong[heard]), after, shares[heard], loss)
    return {
        "fusions": description["fusions"] | {LARGE: fusion.describe()},
        "cascade": description["cascade"] | {"fused": threshold},
    }


def with_large_scores(stream: LargeStream, evidence: Evidence, logits: list[Floats]) -> Evidence:
    heard = (replace(NO_FEATURES, vectors={LARGE_LOGITS: own}) for own in logits)
    scores = np.array([list(stream.scores(one, evidence.known[0]).values()) for one in heard])
    return evidence._replace(scores=np.concatenate([evidence.scores, scores], axis=1))


def logits_path(work: Work, stream: LargeStream, item: Item) -> Path:
    return work.large_logits / stream.encoder.checkpoint.revision / f"{file_name(item.id)}.npz"


def hear(work: Work, stream: LargeStream, rows: Bools) -> list[Floats]:
    """The logits of those held-out items. They are kept with the features, as they take seconds each."""
    (items, features), source = load_held_out(work), audio_source(work.data)
    paths = {row: logits_path(work, stream, items.items[row]) for row in np.flatnonzero(rows).tolist()}

    def logits(clip: tuple[int, Floats]) -> Floats:
        return stream.hear(list(stream.extractor.frontend.passages([clip[1]])), features[clip[0]])

    if missing := [row for row, path in paths.items() if not path.exists()]:
        note(f"{stream.encoder.checkpoint.name} hears {len(missing)} doubtful clips")
        stream.encoder.load()
        clips = ((row, source(items.items[row].set, items.items[row].id)) for row in missing)
        for row, own in zip(missing, in_order(logits, clips, usable_cores(), may_fork=False), strict=True):
            save_arrays(paths[row], {"logits": own})
    return [load_arrays(path)["logits"] for path in paths.values()]
