"""Stage 8: exp/model again, with its streams fitted on the development and test speech too."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tonelid.backend.held_out import HeldOut, Item, Round
from tonelid.data.selection import spread
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.items import read_task, stream_units, test_sets
from tonelid.experiment.stamps import ledger
from tonelid.experiment.work import Work
from tonelid.features.extracted import Features
from tonelid.model.storage import read_manifest, replacing_model, write_manifest
from tonelid.stages.train_streams import stream_fitter

_OWN_CORPORA = {"folder", "manifest", "kaldi"}


class _Everything(HeldOut):
    """Nothing is held out, so a stream is fitted just once."""

    def rounds(self) -> Iterator[Round]:
        scored = np.arange(len(self.seconds)) == 0  # `fit` must have some scores to return, though nobody reads them
        yield Round(~self._shared, scored, True, self._shared)


def wants_final_model(work: Work) -> bool:
    settings = work.settings
    asked = settings.final_model == "true" or (settings.final_model == "auto" and _OWN_CORPORA & {*settings.corpora})
    return bool(asked and settings.input == "speech" and test_sets(work))


def fit_final_model(work: Work) -> None:
    """The front end, recognisers, fusion and thresholds stay: the last two need held-out scores."""
    manifest, fit = read_manifest(work.model), stream_fitter(work, partial(_load_everything, work))
    with replacing_model(work.final_model) as folder, tempfile.TemporaryDirectory() as notes:
        shutil.copytree(work.model, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".DS_Store", "Thumbs.db"))
        for unit in stream_units(work, manifest["streams"]):
            fit(unit, folder, Path(notes))
        items, _ = _load_everything(work)
        training = {label: own | {"minutes": items.minutes(label)} for label, own in manifest["training"].items()}
        write_manifest(folder, manifest | {"training": training})
    ledger(work).seal([], claimed=work.final_models)  # its journal has only the draft's names


def _load_everything(
    work: Work, recognisers: Collection[str] = (), vectors: bool = False
) -> tuple[HeldOut, list[Features]]:
    """Trials serve as chunks, thinned to as many a second as the training speech has, lest their speakers dominate."""
    languages = read_task(work).languages
    groups: dict[tuple[bool, str, int], list[tuple[Item, Features]]] = defaultdict(list)
    steps: Counter[tuple[bool, str]] = Counter()
    for item, features in load_split(work, recognisers=recognisers, vectors=vectors):
        # In a test item the scout may have found no speech, and then has no vectors to fit on.
        if features.seconds and (features.scout or features).seconds and item.language in languages:
            groups[item.trains, item.language, item.length].append((item._replace(fold=0), features))
            steps[item.trains, item.language] += 0 if item.length else int(features.window_steps.sum())
    rows = []
    for (trains, language, length), own in groups.items():
        if trains or not length:
            rows += own
        else:
            chunks = len(groups.get((True, language, length), ()))
            rows += spread(own, round(chunks * steps[False, language] / steps[True, language]))
    items = _Everything([item for item, _ in rows], [one.seconds for _, one in rows], work.settings.shared_corpora)
    return items, [one for _, one in rows]
