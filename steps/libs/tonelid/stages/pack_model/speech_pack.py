"""Stage 6: fit the thresholds and fusions on held-out scores, and pack the model."""

import shutil
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from tonelid.arrays import Floats
from tonelid.backend.cascade import EARLY, LATE, SCOUT
from tonelid.backend.held_out import HeldOut
from tonelid.backend.paper import PaperSystem, background_name, best_threshold, confidence
from tonelid.backend.task import Task
from tonelid.errors import note
from tonelid.experiment.feature_cache import load_held_out
from tonelid.experiment.items import read_task
from tonelid.experiment.work import MODELS, Work
from tonelid.features.lengths import nearest_length
from tonelid.model.paper_systems import PITCH, PPRLM, paper_systems
from tonelid.model.speech_model import GATE_SYSTEM, HARD_GATE, NO_GATE
from tonelid.model.storage import FRONTEND_FOLDER, HMM_FOLDER, replacing_model, write_manifest
from tonelid.needs import F0
from tonelid.stages.pack_model.fuse import HeldOutStreams
from tonelid.stages.pack_model.second_opinion import with_second_opinion
from tonelid.stages.train_streams import fitted_scores, held_out_scores
from tonelid.streams import stream_class
from tonelid.streams.extractor import SCOUT_FOLDER, Extractor
from tonelid.streams.large import LargeStream
from tonelid.streams.stream import Stream


def pack(work: Work) -> None:
    task, settings, (items, _) = read_task(work), work.settings, load_held_out(work)
    kinds = {name: stream_class(name) for name in settings.streams}
    streams = {name: own for name, kind in kinds.items() if (own := kind.options_for(task, settings)) is not None}
    fitted = {name: fitted_scores(work, name) for name in streams}
    scores = held_out_scores(fitted, task)
    if PPRLM in streams:  # lmplz may have been built since stage 4
        streams[PPRLM]["discountings"] = list(fitted[PPRLM])
    tonal_scores = fitted.get(PITCH, {}).get("tonal", np.zeros(len(items.seconds)))
    thresholds = {
        name: _thresholds(system, task, items, fitted[PPRLM][system.discounting], tonal_scores)
        for name, system in paper_systems(task, streams).items()
    }
    calibrated = _calibrated_systems([kinds[name] for name in streams], scores.keys())
    gates = [HARD_GATE] if task.has_gate and {NO_GATE, GATE_SYSTEM} <= calibrated.keys() else []
    notes = (
        _skipped(task, "kn" in settings.discountings and "kn" not in fitted.get(PPRLM, ["kn"])) if work.needs else []
    )
    held_out = HeldOutStreams(task, items, scores)
    description = held_out.describe_model(calibrated, [*gates, *thresholds], settings)
    with replacing_model(work.model) as folder:
        extractor = Extractor(work.features, work.hmm)
        if work.needs:
            extractor.recognisers.save(folder / HMM_FOLDER)
        for name in streams:
            shutil.copytree(work.stream(name) / MODELS, folder, dirs_exist_ok=True)
        notes += [line for name in streams for line in kinds[name](folder, task, extractor, streams[name]).remarks()]
        description |= {
            "frontend": FRONTEND_FOLDER,
            "encoder": extractor.frontend.save(folder / FRONTEND_FOLDER),
            "scout": extractor.scout and extractor.scout.frontend.save(folder / FRONTEND_FOLDER / SCOUT_FOLDER),
            "streams": streams,
            "gate_certainty": settings.gate_certainty,
            "lengths": items.lengths().tolist(),
            "thresholds": thresholds,
            "notes": notes,
        }
        if "large" in streams:
            large = LargeStream(folder, task, extractor, streams["large"])
            description |= with_second_opinion(work, large, held_out, items, description)
        write_manifest(folder, description)
    for message in notes:
        note(message)


def _calibrated_systems(streams: Sequence[type[Stream]], fitted: Collection[str]) -> dict[str, list[str]]:
    """The scores that each fuses: all, all but the prosodic ones, each stream's alone, and then the cascade's."""

    def scores(chosen: Iterable[type[Stream]]) -> list[str]:
        return [score for stream in chosen for score in stream.titles if score in fitted]

    main, scout, early = ([one for one in streams if one.serves == name] for name in ("fused", SCOUT, EARLY))
    every, ungated = scores(main), scores(stream for stream in main if F0 not in stream.needs)
    alone = sorted((stream.system, scores([stream])) for stream in main if stream.system)
    late = scores(stream for stream in main if not stream.needs)
    cascade = {
        SCOUT: scores(scout),
        EARLY: scores(scout + early) if early else [],
        LATE: scores(scout) + late if scout and late else [],
    }
    systems = {"fused": every} | ({NO_GATE: ungated} if ungated != every else {}) | dict(alone) | cascade
    return {name: own for name, own in systems.items() if own}


def _thresholds(
    system: PaperSystem, task: Task, items: HeldOut, per_token: Floats, tonal_scores: Floats
) -> dict[str, list[float]]:
    """For each of the system's branches, the best threshold at each length."""
    columns = [*task.languages, *map(background_name, task.branches)]
    branches = np.array([system.branch(score) for score in tonal_scores])
    lengths = nearest_length(items.seconds, items.lengths())
    to_reject = np.isin(items.languages, task.non_targets)
    thresholds = {}
    for branch in sorted({system.branch(-1), system.branch(1)}):
        candidates = task.candidates(branch)
        own = per_token[:, [columns.index(candidate) for candidate in candidates]]
        scores = confidence(system.measure, own, per_token[:, columns.index(background_name(branch))])
        named = np.array(candidates)[scores.argmax(axis=1)] == items.languages
        # A length with nothing to reject borrows from the nearest one that has something.
        taught = np.array(sorted(set(lengths[(branches == branch) & to_reject])) or [0])
        nearest = taught[nearest_length(items.lengths(), items.lengths()[taught])]
        groups = ((branches == branch) & (lengths == length) for length in nearest)
        thresholds[branch] = [best_threshold(scores.max(axis=1)[rows], named[rows], to_reject[rows]) for rows in groups]
    return thresholds


def _skipped(task: Task, kneser_ney_missing: bool) -> list[str]:
    notes = []
    if not task.non_targets:
        notes.append(
            "No non-targets: the UBPM trained on the targets, and only the calibrated systems reject anything."
        )
    if not task.has_gate:
        notes.append("Skipped the pre-classifier and the gate-* systems, which need a tonal and a non-tonal target.")
    if unknown := [language for language in task.languages if task.tonal[language] is None]:
        notes.append(
            f"Tone unknown (see conf/languages.tsv), so skipped in Table 2 and never gated out: {' '.join(unknown)}."
        )
    if kneser_ney_missing:
        notes.append("Skipped ubpm-kn: run utils/build_lmplz.sh, then rerun from --stage 4.")
    return notes
