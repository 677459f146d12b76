"""Stage 7 of a speech run: n-grams of broad classes from the recogniser and, as an upper bound, from timed labels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tonelid.arrays import Ints
from tonelid.backend.held_out import Item
from tonelid.data.annotations.labels import CTM_NAME
from tonelid.experiment.answers import write_answers
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.items import read_task
from tonelid.experiment.transcript_systems import broad_sets
from tonelid.experiment.work import Work
from tonelid.features.extracted import BROAD
from tonelid.model.decision import Decision
from tonelid.stages.decode.transcript_tokens import class_tokeniser, cut_labels
from tonelid.stages.score.transcript_scores import katz_scores
from tonelid.streams.extractor import Extractor


def score(work: Work) -> Callable[[str], None]:
    def score_all(_: str) -> None:
        settings, task = work.settings, read_task(work)
        recogniser = Extractor(work.features, work.hmm).recognisers[BROAD]
        examples = np.array(recogniser.examples, dtype=object)
        heard = load_split(work, "train", "test", recognisers=[BROAD])
        decoded = {item: examples[one.tokens[BROAD].units].tolist() for item, one in heard if _used(item)}
        sources = {"speech": decoded}
        if all((work.data_dir(split) / CTM_NAME).exists() for split in ("train", "test")):
            phones = [*cut_labels(work, "train"), *cut_labels(work, "test")]
            labels = {one.item: one.symbols for one in phones if _used(one.item)}
            labelled = Counter(item.language for item, symbols in labels.items() if symbols and item.trains)
            if all(labels[item] for item in labels if not item.trains) and all(map(labelled.get, task.languages)):
                sources["labels"] = labels
        for name in broad_sets(settings):
            tokeniser = class_tokeniser(name)
            for source, symbols in sources.items():
                tokens = {item: tokeniser.tokenise(own) for item, own in symbols.items()}
                _score(work, f"{name}-{settings.order}-{source}", tokeniser.vocabulary, tokens)

    return score_all


def _used(item: Item) -> bool:
    return not (item.trains and item.length)


def _score(work: Work, system: str, vocabulary: Sequence[str], tokens: Mapping[Item, Ints]) -> None:
    task, trials = read_task(work), [item for item in tokens if not item.trains]
    training = [(item.language, own) for item, own in tokens.items() if item.trains]
    answers: dict[str, dict[str, Decision]] = {}
    scores = katz_scores(work, task, vocabulary, training, map(tokens.__getitem__, trials))
    for item, row in zip(trials, scores, strict=True):
        decision = Decision(task.targets[row.argmax()], dict(zip(task.targets, row.tolist(), strict=True)))
        answers.setdefault(item.set, {})[item.id] = decision
    for name, decisions in answers.items():
        write_answers(work, system, name, decisions)
