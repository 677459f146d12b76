"""The features and tokens of each shard, a record for each of its items."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tonelid.arrays import Arrays, load_records, save_records
from tonelid.backend.held_out import HeldOut, Item
from tonelid.experiment.items import shard_items, shards
from tonelid.experiment.work import Work
from tonelid.features.extracted import NO_FEATURES, Features, Tokens

_ARRAYS = ("regions", "frames", "f0", "level", "window_steps")
_VECTOR = "vector "  # before each vector's name
_SCOUT = "scout "


def save_features(work: Work, shard: str, features: Sequence[Features]) -> None:
    records = [
        _record(one) | {_SCOUT + name: own for name, own in (_record(one.scout) if one.scout else {}).items()}
        for one in features
    ]
    save_records(work.features / f"{shard}.npz", records)


def _record(features: Features) -> Arrays:
    arrays = {name: getattr(features, name) for name in _ARRAYS}
    return arrays | {_VECTOR + name: own for name, own in features.vectors.items()}


def _features(record: Arrays) -> Features:
    scout = {name.removeprefix(_SCOUT): record.pop(name) for name in list(record) if name.startswith(_SCOUT)}
    vectors = {name.removeprefix(_VECTOR): record.pop(name) for name in list(record) if name.startswith(_VECTOR)}
    return replace(NO_FEATURES, **record, vectors=vectors, scout=_features(scout) if scout else None)  # type: ignore[arg-type]


def save_tokens(work: Work, shard: str, features: Sequence[Features]) -> None:
    records = [
        {f"{name}.{part}": array for name, tokens in one.tokens.items() for part, array in tokens._asdict().items()}
        for one in features
    ]
    save_records(work.tokens / f"{shard}.npz", records)


def load_features(
    work: Work, shard: str, recognisers: Collection[str] = (), frames: bool = False, vectors: bool = False
) -> list[Features]:
    """With the tokens of those recognisers. Frames and vectors are most of the cache, so come only if asked for."""

    def wanted(name: str) -> bool:
        return vectors if name.startswith((_VECTOR, _SCOUT)) else frames or name != "frames"

    features = list(map(_features, load_records(work.features / f"{shard}.npz", wanted)))
    if recognisers:
        records = load_records(work.tokens / f"{shard}.npz", lambda name: name.rpartition(".")[0] in recognisers)
        for row, record in enumerate(records):
            own = defaultdict(lambda: np.zeros(0, int), record)
            tokens = {name: Tokens(*(own[f"{name}.{part}"] for part in Tokens._fields)) for name in recognisers}
            features[row] = replace(features[row], tokens=tokens)
    return features


def load_split(
    work: Work, *splits: str, recognisers: Collection[str] = (), vectors: bool = False
) -> Iterator[tuple[Item, Features]]:
    for shard in shards(work, *splits):
        yield from zip(shard_items(work, shard), load_features(work, shard, recognisers, vectors=vectors), strict=True)


def load_held_out(
    work: Work, recognisers: Collection[str] = (), vectors: bool = False
) -> tuple[HeldOut, list[Features]]:
    """The training and development items that have speech."""
    rows = [row for row in load_split(work, "train", "dev", recognisers=recognisers, vectors=vectors) if row[1].seconds]
    features = [row[1] for row in rows]
    return HeldOut(
        [row[0] for row in rows],
        [one.seconds for one in features],
        work.settings.shared_corpora,
        work.settings.left_out_corpus,
    ), features
