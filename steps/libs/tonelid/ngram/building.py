"""Filling a bank of ARPA models."""

from collections.abc import Mapping, Sequence

from tonelid.arrays import Ints
from tonelid.ngram.arpa import write_arpa
from tonelid.ngram.bank import ArpaBank
from tonelid.ngram.counts import count_ngrams
from tonelid.ngram.estimate import estimate
from tonelid.ngram.kneser_ney import write_kneser_ney


def build_models(
    bank: ArpaBank,
    tokeniser: str,
    vocabulary: Sequence[str],
    training: Mapping[str, Sequence[Ints]],
    discountings: Sequence[str],
    order: int,
    interpolate: bool,
) -> None:
    """One model with each discounting for each name in `training`."""
    for name, sequences in training.items():
        counts = count_ngrams(sequences, len(vocabulary), order)
        for discounting in discountings:
            path = bank.path(discounting, tokeniser, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if discounting == "kn":
                write_kneser_ney(path, sequences, vocabulary, order)
            else:
                write_arpa(path, estimate(counts, discounting, interpolate), vocabulary)
