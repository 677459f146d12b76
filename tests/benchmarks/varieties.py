"""What the background costs a model of close varieties: Common Voice's two of Mandarin and two of Romansh.

Usage: python tests/benchmarks/varieties.py WORLD_WORK_DIR

Four speaker-disjoint folds of the clips that the world's recipe cached, beside a world refitted without them.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import common  # isort: skip  # noqa: F401
import numpy as np

from tonelid.conf import read_confs
from tonelid.data.datadir import read_data_dir
from tonelid.experiment.feature_cache import load_split, save_features
from tonelid.experiment.work import Work
from tonelid.files import write_json, write_lines
from tonelid.model.speech_model import SpeechModel
from tonelid.stages.pack_model.speech_pack import pack
from tonelid.stages.train_streams import fit_stream
from world_refits import refitted

STREAMS = ("embedding", "background")


def is_variety(item):
    return item.corpus == "commonvoice" and item.language in ("cmn", "roh")


def fitted(world, work, clips, background):
    write_lines(work.shards / "train-00000", (" ".join(map(str, item)) for item, _ in clips))
    save_features(work, "train-00000", [features for _, features in clips])
    shutil.copy(world.features / "frontend.json", work.features)
    write_json(work.task_file, {"targets": sorted({item.language for item, _ in clips}), "non_targets": []})
    settings = read_confs(None, {}) | {"streams": " ".join(STREAMS), "background": background, "corpus": "folder"}
    write_json(work.settings_file, {"settings": settings, "needs": {name: [] for name in STREAMS}})
    for name in STREAMS:
        fit_stream(work)(name)
    pack(work)
    return SpeechModel(work.model)


def main(world):
    locales = {one.id: Path(one.source).parents[1].name for one in read_data_dir(world.train)}
    clips = [
        (item._replace(language=locales[item.id], corpus=""), features)
        for item, features in load_split(world, vectors=True)
        if is_variety(item) and features.seconds and not item.length
    ]
    for background in (str(refitted(world, "no-varieties", lambda item: not is_variety(item))), "none"):
        right = []
        for fold in range(4):
            with tempfile.TemporaryDirectory() as folder:
                model = fitted(world, Work(Path(folder)), [one for one in clips if one[0].fold != fold], background)
                for item, features in (one for one in clips if one[0].fold == fold):
                    decision = model.decide(features, "fused")
                    closed = max(model.task.targets, key=decision.scores.get)
                    right.append([decision.language == item.language, closed == item.language])
        print("{}: open set {:.1%}, closed set {:.1%} (n={})".format(background, *np.mean(right, axis=0), len(right)))


if __name__ == "__main__":
    main(Work(Path(sys.argv[1]).absolute()))
