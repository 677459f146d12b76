"""PPRLM: parallel phone recognisers, each followed by an n-gram model of every language."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tonelid.arrays import Arrays, Bools, Floats
from tonelid.backend.paper import background_name, possible_systems
from tonelid.backend.task import Task
from tonelid.errors import note
from tonelid.features.extracted import Features
from tonelid.features.spectrum import FRAME_RATE
from tonelid.needs import PHONES
from tonelid.ngram.arpa import write_arpa
from tonelid.ngram.bank import ArpaBank
from tonelid.ngram.building import build_models
from tonelid.ngram.kneser_ney import find_lmplz
from tonelid.ngram.mixing import mix_arpa
from tonelid.ngram.scoring import TokenText
from tonelid.settings import Settings
from tonelid.streams.ngram_rounds import build_in_rounds
from tonelid.streams.stream import Stream, StreamScores, TrainingSet

_FUSED_DISCOUNTING = "wb"
_NGRAMS_SHOWN = 10


@dataclass(frozen=True)
class Ngram:
    recogniser: str
    phones: str
    start: float
    end: float
    log_odds: float


def _model_languages(task: Task) -> dict[str, tuple[str, ...]]:
    """The name of each model, in the order of the score columns, and the languages that it trains on."""
    backgrounds = {background_name(branch): task.background(branch) for branch in task.branches}
    return {language: (language,) for language in task.languages} | backgrounds


class PprlmStream(Stream):
    titles: ClassVar = {"phones": "phone n-grams"}
    needs = frozenset({PHONES})
    system = "phones"
    stored_as = "lm"

    @cached_property
    def _bank(self) -> ArpaBank:
        return ArpaBank(self.path)

    @classmethod
    def options_for(cls, task: Task, settings: Settings) -> dict[str, Any]:
        discountings = [name for name in settings.discountings if name != "kn" or find_lmplz()]
        return {"discountings": discountings, "order": settings.order, "interpolate": settings.interpolate}

    @classmethod
    def fit(cls, training: TrainingSet, path: Path, notes: Path) -> Arrays:
        """Returns log-likelihoods per token [item, model] for each discounting."""
        task, name, options = training.task, training.part, cls.options_for(training.task, training.settings)
        scored = {
            one: set(task.languages if one == _FUSED_DISCOUNTING else task.targets) for one in options["discountings"]
        }
        for system in possible_systems(task, options["discountings"]).values():
            scored[system.discounting] |= {background_name(system.branch(score)) for score in (-1, 1)}
        sequences = [features.tokens[name].units for features in training.features]
        vocabulary = training.extractor.recognisers[name].units
        return build_in_rounds(
            path, training.items, name, vocabulary, sequences, _model_languages(task), scored=scored, **options
        )

    @classmethod
    def held_out(cls, fitted: Arrays, task: Task) -> StreamScores:
        return {"phones": fitted[_FUSED_DISCOUNTING][:, : len(task.languages)]}

    def scores(self, features: Features, kept: Bools) -> StreamScores:
        """A language that is not `kept` goes unscored, and counts as no better than any other."""
        if kept.sum() < 2:  # a lone language would have nothing to be better than
            kept = np.ones_like(kept)
        scored = self.per_token(features, _FUSED_DISCOUNTING, list(compress(self.task.languages, kept)))
        scores = np.full(len(kept), scored.min())
        scores[kept] = scored
        return {"phones": scores}

    def per_token(self, features: Features, discounting: str, names: Sequence[str]) -> Floats:
        known: dict[str, float] = features.memo((self, discounting), dict)
        if new := [name for name in names if name not in known]:
            known.update(zip(new, self._bank.per_token(discounting, self._texts(features), new).tolist(), strict=True))
        return np.array([known[name] for name in names])

    def _texts(self, features: Features) -> dict[str, TokenText]:
        recognisers = self.extractor.recognisers
        return features.memo(
            self,
            lambda: {
                name: TokenText(features.tokens[name].units, recognisers[name].units) for name in recognisers.of_phones
            },
        )

    def enrol(self, language: str, speech: Sequence[Features], had: float) -> None:
        if "kn" in self.options["discountings"] and not find_lmplz():
            self.options["discountings"] = [name for name in self.options["discountings"] if name != "kn"]
            note("the new model lacks ubpm-kn, since lmplz is not on PATH")
        recognisers, amounts = self.extractor.recognisers, (had, sum(features.seconds for features in speech))
        with tempfile.TemporaryDirectory() as scratch:
            bank = ArpaBank(Path(scratch)) if had else self._bank
            for name in recognisers.of_phones:
                training, units = {language: [one.tokens[name].units for one in speech]}, recognisers[name].units
                build_models(bank, name, units, training, **self.options)
                for discounting in self.options["discountings"] if had else ():
                    old, new = (one.path(discounting, name, language) for one in (self._bank, bank))
                    write_arpa(old, mix_arpa((old, new), amounts, units, self.options["order"]), units)

    def explain(self, features: Features, best: str, rival: str, weights: Mapping[str, float]) -> dict[str, Any]:
        times, texts, recognisers = features.times(), self._texts(features), self.extractor.recognisers
        ngrams = []
        for name, text in texts.items():
            ours, theirs = (
                self._bank.model(_FUSED_DISCOUNTING, name, one).token_log_likelihoods(text) for one in (best, rival)
            )
            odds = (ours - theirs) * weights["phones"] / len(text) / len(texts)
            units, starts = features.tokens[name]
            edges = np.append(starts * recognisers.stride, len(times))
            for last in np.argsort(-np.abs(odds))[:_NGRAMS_SHOWN].tolist():
                first = max(last - self.options["order"] + 1, 0)
                phones = " ".join(recognisers[name].units[unit] for unit in units[first : last + 1])
                start, end = times[edges[first]], times[edges[last + 1] - 1] + 1 / FRAME_RATE
                ngrams.append(Ngram(name, phones, round(float(start), 2), round(float(end), 2), float(odds[last])))
        return {"ngrams": sorted(ngrams, key=lambda one: -abs(one.log_odds))[:_NGRAMS_SHOWN]}
