"""Stage 3 of a transcript run: every item's phones, and the tokenisers that map them to classes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tonelid.arrays import load_records, save_records
from tonelid.backend.held_out import HeldOut, Item
from tonelid.corpus.parts import SPLITS
from tonelid.data.annotations.labels import CTM_NAME, read_ctm
from tonelid.data.datadir import read_data_dir
from tonelid.data.trials import read_pieces, whole
from tonelid.experiment.items import items_of, shards
from tonelid.experiment.work import Work
from tonelid.files import read_json, write_json
from tonelid.phonetics.classes import read_class_set
from tonelid.phonetics.tokenisers import Tokeniser
from tonelid.recipe_files import class_table
from tonelid.settings import FULL


class Phones(NamedTuple):
    item: Item
    symbols: list[str]
    seconds: float


def cut_labels(work: Work, split: str) -> Iterator[Phones]:
    """Each item of a split with the labels whose middles lie in it."""
    labels = read_ctm(work.data_dir(split) / CTM_NAME)
    middles = {name: np.array([label.start + label.end for label in own]) / 2 for name, own in labels.items()}
    symbols = {name: [label.symbol for label in own] for name, own in labels.items()}
    utterances = {utterance.id: utterance for utterance in read_data_dir(work.data_dir(split))}
    pieces = {split: {name: [whole(utterance)] for name, utterance in utterances.items()}}
    for item in items_of(work, split):
        if item.set not in pieces:
            pieces[item.set] = read_pieces(work.data_dir(item.set))
        found, seconds = [], 0.0
        for name, start, end in pieces[item.set][item.id]:
            utterance = utterances[name]
            if utterance.recording in labels:
                first, last = middles[utterance.recording].searchsorted(utterance.start + np.array([start, end]) / 1000)
                found += symbols[utterance.recording][first:last]
            seconds += (end - start) / 1000
        yield Phones(item, found, seconds)


def tokenise(work: Work) -> Callable[[str], None]:
    def write(_: str) -> None:
        settings, folder = work.settings, work.tokens
        by_split = {split: list(cut_labels(work, split)) for split in SPLITS if shards(work, split)}
        seen = {split: set().union(*(one.symbols for one in phones)) for split, phones in by_split.items()}
        inventory = sorted(set().union(*seen.values()))
        index = {symbol: number for number, symbol in enumerate(inventory)}
        for split, phones in by_split.items():
            records = [
                {"phones": np.fromiter(map(index.get, one.symbols), np.int32), "seconds": np.array([one.seconds])}
                for one in phones
            ]
            save_records(folder / f"{split}.npz", records)
        full = Tokeniser.of_phones(seen["train"])
        tokenisers = [full if name == FULL else class_tokeniser(name) for name in settings.class_sets]
        tokenisers += map(Tokeniser.of_feature, settings.articulatory)
        used = {one.name: np.unique(one.tokenise(seen["train"])).tolist() for one in tokenisers}
        write_json(work.phone_inventory, {"inventory": inventory, "used": used})
        write_json(work.tokenisers, [tokeniser.describe() for tokeniser in tokenisers])

    return write


def class_tokeniser(name: str) -> Tokeniser:
    return Tokeniser.of_classes(read_class_set(class_table(name)))


def load_tokenisers(work: Work) -> dict[str, Tokeniser]:
    return {one["name"]: Tokeniser.from_description(one) for one in read_json(work.tokenisers)}


def load_phones(work: Work, *splits: str) -> list[Phones]:
    inventory = np.array(read_json(work.phone_inventory)["inventory"], dtype=object)
    found = []
    for split in splits:
        if items := items_of(work, split):
            records = load_records(work.tokens / f"{split}.npz")
            found += [
                Phones(item, inventory[record["phones"]].tolist(), float(record["seconds"][0]))
                for item, record in zip(items, records, strict=True)
            ]
    return found


def held_out_phones(work: Work) -> tuple[list[Phones], HeldOut]:
    phones = load_phones(work, "train", "dev")
    return phones, HeldOut([one.item for one in phones], [one.seconds for one in phones])
