"""Worlds that have not met a task's speech, and a model with one of them on VoxLingua107.

Usage: python tests/benchmarks/background.py WORLD_WORK_DIR          prints folders to give to --background
       python tests/benchmarks/background.py WORLD_WORK_DIR MODEL    tests a model that was given the last of them
"""

import sys
from pathlib import Path

import common  # isort: skip  # noqa: F401
import numpy as np

from tonelid import Identifier
from tonelid.conf import read_conf
from tonelid.experiment.work import Work
from tonelid.recipe_files import recipe_root
from world_refits import refitted, without_videos


def print_worlds(work):
    task = read_conf(recipe_root() / "conf/commonvoice.conf")
    unseen = task["unseen"].split()
    languages = [*task["targets"].split(), *task["non_targets"].split(), *unseen]

    def is_new(item):
        return item.corpus != "commonvoice" or item.language not in languages

    worlds = {
        "no-task": is_new,
        "no-unseen": lambda item: is_new(item) and item.language not in unseen,
        "no-task-half": lambda item: is_new(item) and not (item.corpus == "voxlingua107" and item.fold % 2 == 0),
    }
    for name, keeps in worlds.items():
        print(refitted(work, name, keeps))


def on_voxlingua(work, model):
    identifier = Identifier(model)
    clips = [(item.language, source) for item, source in without_videos(work, 0)[1] if item.corpus == "voxlingua107"]
    answers = np.array([one.language for one in identifier.identify_many(source for _, source in clips)])
    truth = np.array([language for language, _ in clips])
    own = np.isin(truth, identifier.targets)
    print(f"Targets named: {np.mean(answers[own] == truth[own]):.1%} (n={own.sum()})")
    print(f"Other languages accepted: {np.isin(answers[~own], identifier.targets).mean():.1%} (n={(~own).sum()})")


if __name__ == "__main__":
    (on_voxlingua if sys.argv[2:] else print_worlds)(Work(Path(sys.argv[1]).absolute()), *sys.argv[2:])
