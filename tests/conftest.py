import json
import os
import shutil
import time
from importlib import import_module
from types import SimpleNamespace

import pytest
from filelock import FileLock
from threadpoolctl import threadpool_limits

from recipe_helpers import ROOT, SMALL_DEMO, TINY_DEMO, extract_stored, only, run
from tonelid.cli.main import _parser

os.environ["PATH"] += f"{os.pathsep}{ROOT / 'tools' / 'bin'}"  # lmplz, as path.sh finds it

# These files start first, so that the workers end together on quick ones. The first two each make one of the demos.
SLOWEST = ("recipe", "nothing_lost", "user_needs", "encoder", "readme", "world", "slurm", "report", "corrections")
SLOWEST += ("transcript_recipe", "install", "live", "service", "seams", "background", "collections", "speech_detection")
SLOWEST += ("identifier", "timeline_files", "annotations", "stored_formats", "encoder_cache")


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _single_threaded_libraries():
    """Their threads would spin on the other worker's core. Commands inherit nothing, as they must see to this alone."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """One for all the workers of this run."""
    return tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The small models and clips of format 1, to be read only."""
    return extract_stored(tmp_path_factory.mktemp("stored"), "format-1")


@pytest.fixture
def run_in_process(stored, tmp_path, monkeypatch, capsys):
    """Runs a command with the stored speech model, in a directory that has eng.flac and cmn.flac."""
    monkeypatch.chdir(tmp_path)
    for name in ("eng.flac", "cmn.flac"):
        shutil.copy(stored / name, name)

    def run_command(command, *words, status=0):
        jobs = ["--nj", 1] if command in ("identify", "segment", "enroll", "evaluate") else []
        arguments = _parser().parse_args(map(str, [command, "--model", stored / "speech", *jobs, *words]))
        assert (import_module(f"tonelid.cli.{command}").run(arguments) or 0) == status
        captured = capsys.readouterr()
        return SimpleNamespace(stdout=captured.out, stderr=captured.err)

    return run_command


@pytest.fixture(scope="session")
def small_conf(shared_folder):
    path = shared_folder / "small.conf"
    with FileLock(shared_folder / "conf.lock"):
        if not path.exists():
            path.write_text(SMALL_DEMO)
    return path


@pytest.fixture(scope="session")
def demo(shared_folder, small_conf):
    """A finished small demo, to be read only."""
    work = shared_folder / "work dir ñ JOB"
    with FileLock(shared_folder / "demo.lock"):
        if not (work / "exp/RESULTS").exists():
            run(work, "--config", small_conf)
    return work


@pytest.fixture
def demo_copy(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "copy")


@pytest.fixture(scope="session")
def stage_seconds(shared_folder):
    """What each stage took in making `tiny_demo`."""
    path = shared_folder / "seconds.json"
    with FileLock(shared_folder / "tiny.lock"):
        if not path.exists():
            seconds = []
            for stage in range(9):
                started = time.monotonic()
                run(shared_folder / "tiny", *TINY_DEMO, *only(stage))
                seconds.append(time.monotonic() - started)
            path.write_text(json.dumps(seconds))
    return json.loads(path.read_text())


@pytest.fixture(scope="session")
def tiny_demo(shared_folder, stage_seconds):
    """A finished demo, to be read only, for tests in which accuracy is not the point."""
    return shared_folder / "tiny"


@pytest.fixture
def tiny_copy(tiny_demo, tmp_path):
    return shutil.copytree(tiny_demo, tmp_path / "copy")
