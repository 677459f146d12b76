"""ARPA models of any token sequences, and their held-out scores."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from tonelid.arrays import Arrays, Ints
from tonelid.backend.held_out import HeldOut
from tonelid.ngram.bank import ArpaBank
from tonelid.ngram.building import build_models
from tonelid.ngram.scoring import TokenText


def build_in_rounds(
    folder: Path,
    items: HeldOut,
    tokeniser: str,
    vocabulary: Sequence[str],
    sequences: Sequence[Ints],
    models: Mapping[str, Sequence[str]],
    discountings: Sequence[str],
    order: int,
    interpolate: bool,
    scored: Mapping[str, Collection[str]] | None = None,
) -> Arrays:
    """`models` gives the languages that each model trains on. The last round's are kept in `folder`.

    `scored` gives each discounting's models whose scores are needed, if not all. The others' stay 0.
    """
    needed = {name: [one for one in models if scored is None or one in scored[name]] for name in discountings}
    scores = {name: np.zeros((len(sequences), len(models)), np.float32) for name in discountings}
    scratch = tempfile.TemporaryDirectory()
    for round_ in items.rounds():
        bank = ArpaBank(folder if round_.final else Path(scratch.name))
        utterances = round_.fitted_on & items.utterances
        training = {
            name: [sequences[row] for row in np.flatnonzero(utterances & np.isin(items.languages, languages)).tolist()]
            for name, languages in models.items()
        }
        for model, own in training.items():
            wanted = [name for name in discountings if round_.final or model in needed[name]]
            build_models(bank, tokeniser, vocabulary, {model: own}, wanted, order, interpolate)
        rows = np.flatnonzero(round_.scored)
        texts = [{tokeniser: TokenText(sequences[row], vocabulary)} for row in rows.tolist()]
        for name, own_models in needed.items():
            columns = np.isin(list(models), own_models)
            for row, text in zip(rows, texts, strict=True):
                scores[name][row, columns] = bank.per_token(name, text, own_models)
    scratch.cleanup()
    return scores
