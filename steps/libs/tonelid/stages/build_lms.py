"""Stage 4: a transcript run's language models. Those of speech are the stream in streams/phonotactic.py."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tonelid.arrays import Ints, save_arrays
from tonelid.experiment.items import read_task
from tonelid.experiment.work import Work
from tonelid.files import write_json
from tonelid.model.transcript_model import HMM, KATZ, hmm_path, system_parts
from tonelid.ngram.contrast import contrasts
from tonelid.ngram.ergodic import ErgodicHmm, fit_ergodic
from tonelid.stages.decode.transcript_tokens import held_out_phones, load_tokenisers
from tonelid.stages.train_streams import held_out_path
from tonelid.streams.ngram_rounds import build_in_rounds

_CONTRASTS_KEPT = 6


def build(work: Work) -> Callable[[str], None]:
    settings, languages, tokenisers = work.settings, read_task(work).languages, load_tokenisers(work)
    phones, items = held_out_phones(work)

    @cache
    def sequences(name: str) -> list[Ints]:
        return [tokenisers[name].tokenise(one.symbols) for one in phones]

    def build_system(system: str) -> None:
        name, order = system_parts(system)
        vocabulary = tokenisers[name].vocabulary
        if order != HMM:
            models = {language: (language,) for language in languages}
            estimation = ([KATZ], int(order), settings.interpolate)
            scores = build_in_rounds(work.arpa_models, items, system, vocabulary, sequences(name), models, *estimation)
            save_arrays(held_out_path(work.lm, system), scores)
            return
        rows = (np.flatnonzero(items.utterances & (items.languages == language)) for language in languages)
        training = [[sequences(name)[row] for row in own] for own in rows]
        hmms = [fit_ergodic(own, len(vocabulary), settings.hmm_lm_states) for own in training]
        arrays = {field: np.array([getattr(hmm, field) for hmm in hmms]) for field in ErgodicHmm._fields}
        save_arrays(hmm_path(work.arpa_models, system), arrays)
        _write_contrasts(work, name, training, vocabulary)

    return build_system


def _write_contrasts(work: Work, name: str, training: Sequence[Sequence[Ints]], vocabulary: Sequence[str]) -> None:
    kept = (found[:_CONTRASTS_KEPT] for found in contrasts(training, vocabulary))
    strongest = [[{key: np.asarray(own).tolist() for key, own in one._asdict().items()} for one in row] for row in kept]
    write_json(work.contrasts / f"{name}.json", strongest)
