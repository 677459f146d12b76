"""Stage 8: the training clips that models which never heard them take for another language."""

import numpy as np

from tonelid.backend.fusion import Fusion, log_softmax
from tonelid.experiment.feature_cache import load_held_out
from tonelid.experiment.items import read_task
from tonelid.experiment.work import Work
from tonelid.model.storage import read_manifest
from tonelid.report.suspects import Suspect
from tonelid.stages.pack_model.fuse import HeldOutStreams
from tonelid.stages.train_streams import fitted_scores, held_out_scores


def find_suspects(work: Work) -> list[Suspect]:
    """The likeliest errors first: by the odds of the best language against the label."""
    task, manifest, (items, _) = read_task(work), read_manifest(work.model), load_held_out(work)
    scores = held_out_scores({name: fitted_scores(work, name) for name in manifest["streams"]}, task)
    fusion = Fusion.from_description(manifest["fusions"]["fused"])
    logs = log_softmax(HeldOutStreams(task, items, scores).log_likelihoods(fusion))
    best, odds = logs.max(axis=1), logs.max(axis=1) - logs[np.arange(len(logs)), items.truth(task.languages)]
    rows = np.flatnonzero((items.cut_to == 0) & (odds > 0))
    return [
        Suspect(items.items[row], task.languages[logs[row].argmax()], float(np.exp(best[row])), float(odds[row]))
        for row in rows[np.argsort(-odds[rows], kind="stable")].tolist()
    ]
