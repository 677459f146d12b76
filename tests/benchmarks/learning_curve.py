"""What more training speech buys: the embedding alone, refitted from finished runs' features at several max_hours.

Usage: python tests/benchmarks/learning_curve.py WORK_DIR...
"""

import sys
from collections import defaultdict
from pathlib import Path

import common  # noqa: F401  # isort: skip
import numpy as np

from tonelid.backend import metrics
from tonelid.backend.lda import fit_lda
from tonelid.data.datadir import read_data_dir
from tonelid.data.selection import capped
from tonelid.experiment.feature_cache import load_split
from tonelid.experiment.items import read_task
from tonelid.experiment.work import Work
from tonelid.report.tables import percent

MINUTES = (0.375, 0.75, 1.5, 3, 6)


def clips(work, split, languages):
    """(vector, language's index) by id."""
    return {
        item.id: (features.pooled(), languages.index(item.language))
        for item, features in load_split(work, split, vectors=True)
        if item.set == split and item.language in languages and features.seconds
    }


def main(*works):
    right = defaultdict(list)
    for work in works:
        task = read_task(work)
        train, test = clips(work, "train", task.languages), clips(work, "test", task.targets)
        everyone = np.ones(len(task.languages), dtype=bool)
        for minutes in MINUTES:
            chosen = capped(read_data_dir(work.data / "train"), minutes / 60)
            vectors, truth = map(np.array, zip(*(train[one.id] for one in chosen if one.id in train), strict=True))
            space = fit_lda(vectors, truth, len(task.languages), work.settings.embedding_shrinkage)
            for vector, language in test.values():
                scores = space.scores(space.whiten(vector), everyone)["projection"]
                right[minutes].append(scores[: len(task.targets)].argmax() == language)
    for minutes, own in right.items():
        print(f"At most {minutes} minutes a language: {percent(metrics.rate(np.array(own)))} of clips, closed set")


if __name__ == "__main__":
    main(*(Work(Path(root)) for root in sys.argv[1:]))
