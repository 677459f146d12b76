"""Stage 5: fit each stream, and keep its held-out scores. Stage 4 does this for those that need phones."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tonelid.arrays import Arrays, load_arrays, save_arrays
from tonelid.backend.held_out import HeldOut
from tonelid.backend.task import Task
from tonelid.experiment.feature_cache import load_held_out
from tonelid.experiment.items import read_task, stream_units
from tonelid.experiment.work import HELD_OUT, MODELS, Work
from tonelid.features.extracted import BROAD, Features
from tonelid.files import file_name
from tonelid.needs import F0, PHONES
from tonelid.streams import stream_class
from tonelid.streams.extractor import Extractor
from tonelid.streams.stream import StreamScores, TrainingSet

Loader = Callable[[Collection[str], bool], tuple[HeldOut, list[Features]]]  # given the recognisers, and whether vectors


def fit_stream(work: Work) -> Callable[[str], None]:
    task, fit_unit = read_task(work), stream_fitter(work, partial(load_held_out, work))

    def fit(unit: str) -> None:
        name = unit.partition(" ")[0]
        if stream_class(name).options_for(task, work.settings) is not None:
            folder = work.stream(name)
            save_arrays(held_out_path(folder, unit), fit_unit(unit, folder / MODELS, folder))

    return fit


def stream_fitter(work: Work, load: Loader) -> Callable[[str, Path, Path], Arrays]:
    """A function that fits one of `stream_units` into a model's folder, with its notes in another."""
    task, extractor = read_task(work), Extractor(work.features, work.hmm)

    def fit(unit: str, folder: Path, notes: Path) -> Arrays:
        name, _, recogniser = unit.partition(" ")
        kind = stream_class(name)
        items, features = load([recogniser] * (PHONES in kind.needs) + [BROAD] * (F0 in kind.needs), not kind.needs)
        training = TrainingSet(items, features, task, work.settings, extractor, recogniser)
        return kind.fit(training, folder / kind.stored_as, notes)

    return fit


def held_out_path(folder: Path, unit: str) -> Path:
    return folder / HELD_OUT / f"{file_name(unit)}.npz"


def fitted_scores(work: Work, name: str) -> Arrays:
    """What the stream's `fit` returned, averaged over the recognisers if it was fitted for each."""
    units, means = stream_units(work, [name]), dict[str, Any]()
    for unit in units:
        for key, scores in load_arrays(held_out_path(work.stream(name), unit)).items():
            means[key] = means.get(key, 0) + scores.astype(float) / len(units) if unit != name else scores
    return means


def held_out_scores(fitted: Mapping[str, Arrays], task: Task) -> StreamScores:
    """What the fusion takes, from each stream's `fitted_scores`."""
    return {
        key: own for name, arrays in fitted.items() for key, own in stream_class(name).held_out(arrays, task).items()
    }
