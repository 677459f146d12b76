"""Running the recipe as a user does."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tonelid.conf import read_conf
from tonelid.recipe_files import default_conf
from tonelid.settings import parse_settings

ROOT = Path(__file__).resolve().parents[1]
CORPORA = Path(os.environ.get("TONELID_TEST_CORPORA") or ROOT.parent / "shared" / "data")  # real ones, if at hand
TONELID = Path(sys.executable).with_name("tonelid")

SMALL_DEMO = """
targets="cmn vie eng deu"
non_targets="rus swe"
demo_minutes=2.5
recognisers="eng cmn"
hmm_iterations=5
inner_folds=2
"""
TINY_DEMO = shlex.split(
    "--targets 'cmn eng' --non-targets rus --demo-minutes 1 --recognisers eng --hmm-iterations 2 --inner-folds 2 "
    "--discountings wb --trial-seconds 3 --nj 2"
)
ONE_JOB = ("--nj", "1")  # each further job spends seconds on imports, and the tests already fill the cores


def settings(**texts):
    return parse_settings(read_conf(default_conf()) | texts, "test")


def call(*words, ok=True, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def run(work, *options, ok=True, recipe=ROOT):
    return call(recipe / "run.sh", "--work-dir", work, *options, ok=ok)


def only(stage):
    return "--stage", str(stage), "--stop-stage", str(stage)


def tonelid(*words, **options):
    return call(TONELID, *words, **options)


def identify(model, *words, **options):
    output = tonelid("identify", "--model", model, "--format", "jsonl", *words, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def results(work):
    """{(system, set, metric): (value, trials)}"""
    header, *rows = (line.split("\t") for line in (work / "exp" / "results.tsv").read_text().splitlines())
    assert header == ["system", "set", "metric", "value", "trials"]
    return {tuple(row[:3]): (float(row[3]), int(row[4])) for row in rows}


def table(path):
    return dict(line.split(maxsplit=1) for line in path.read_text().splitlines())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in files
        if not {"log", ".done"} & set(path.relative_to(folder).parts)
    }


def folder_corpus(demo, destination, labels, clips=16):
    """A bare folder per language, from the demo's training audio. `labels` maps its languages to folder names."""
    sources, languages = (table(demo / "data" / "train" / name) for name in ("wav.scp", "utt2lang"))
    for language, label in labels.items():
        (destination / label).mkdir(parents=True)
        for number, name in enumerate([name for name in sources if languages[name] == language][:clips]):
            shutil.copy(sources[name], destination / label / f"clip {number}.flac")
    return destination


def extract_stored(directory, *archive_names):
    """Unpack those archives of tests/stored into `directory`, and return it."""
    for name in archive_names:
        with tarfile.open(ROOT / "tests" / "stored" / f"{name}.tar.xz") as archive:
            archive.extractall(directory, filter="data")
    return directory
