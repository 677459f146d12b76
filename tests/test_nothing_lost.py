"""Kills, a full disk, two runs at once, and launchers that are not ours: each must end in the clean run's results."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from recipe_helpers import ROOT, TINY_DEMO, call, contents, only, run
from tonelid.errors import TonelidError
from tonelid.experiment import locks, stamps
from tonelid.experiment.work import Work
from tonelid.files import UNFINISHED
from tonelid.model import storage as manifest

RECIPE = Path(sys.executable).with_name("tonelid-recipe")


def outcome(work):
    folders = ("features", "hmm", "tokens", "lm", "pitch", "embedding", "model", "scores")
    files = {(folder, name): data for folder in folders for name, data in contents(work / "exp" / folder).items()}
    return files, (work / "exp" / "results.tsv").read_text()


def forget(work, stage):
    """Make the stage compute everything again, as an edit to its settings would."""
    (work / "exp" / "stamps" / f"{stage}.json").write_text("{}")


def kill_after(seconds, work, stage):
    """Or sooner, if the stage has ended by then, as it may when the machine is less busy than when it was timed."""
    forget(work, stage)
    command = [ROOT / "run.sh", "--work-dir", work, *only(stage)]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()  # the stage's announcement
        time.sleep(seconds)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    if process.returncode == 0:
        kill_after(seconds / 2, work, stage)


def test_kills_at_random_moments_lose_nothing(tiny_demo, stage_seconds, tmp_path):
    work, chance = shutil.copytree(tiny_demo, tmp_path / "work"), random.Random(int(os.environ.get("KILL_SEED", "0")))
    for stage in range(9):
        kill_after(chance.uniform(0.1, 0.8) * stage_seconds[stage], work, stage)
        manifest.read_manifest(work / "exp" / "model")
        run(work, *only(stage))
    assert outcome(work) == outcome(tiny_demo)
    assert not list(work.rglob(f"{UNFINISHED}*"))


def test_a_file_that_a_kill_left_half_written_is_not_packed(tiny_demo, tmp_path):
    work = shutil.copytree(tiny_demo, tmp_path / "work")
    script = "from tonelid.files import *\nwith replacing(Path('a.npz')) as path: path.touch(); os._exit(0)"
    call(sys.executable, "-c", script, cwd=work / "exp" / "lm" / "models")
    run(work, "--stage", "4", "--stop-stage", "6")
    assert outcome(work) == outcome(tiny_demo)


MINE = (
    *(
        "data/dev/wav.scp",
        "data/test_60s/a.flac",
        "data/local/audio/a.flac",
        "data/train/notes",
        "data/train/.backup/text",
    ),
    *(
        "exp/features/a.npz",
        "exp/lm/models/a",
        "exp/scores/a",
        "exp/plots/a.png",
        "exp/model/a",
        "exp/model.previous/a",
    ),
)


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


@pytest.mark.parametrize("ledger", [True, False])
def test_a_users_file_in_the_way_stops_the_run_before_anything_changes(tiny_demo, tmp_path, ledger):
    work = Work(shutil.copytree(tiny_demo, tmp_path / "work"))
    if not ledger:
        shutil.rmtree(stamps.ledger(work).folder)
    for name in (*MINE, "data/test/utt2lang"):
        put(work.root / name)
        with pytest.raises(TonelidError, match=f"{name} was not made"):
            stamps.check_outputs(work, range(9))
        (work.root / name).unlink()
    shutil.copy(tiny_demo / "data/test/utt2lang", work.data / "test")
    path, aside = put(work.root / MINE[-1]), put(work.exp / "features/log/notes")
    before = contents(work.data), outcome(work.root)
    assert str(path) in run(work.root, *TINY_DEMO, ok=False).stderr
    assert (contents(work.data), outcome(work.root)) == before
    forget(work.root, 1)
    stamps.begin(work, 1)
    assert [path for path in (work.exp / "features").rglob("*") if path.is_file()] == [aside]


def test_files_added_after_a_kill_are_told_from_the_runs_own(tmp_path):
    with subprocess.Popen([ROOT / "run.sh", "--work-dir", tmp_path, *TINY_DEMO], start_new_session=True) as process:
        while not list(tmp_path.glob("data/local/audio/*/[!.]*.flac")):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    mine = put(tmp_path / "data/local/audio/cmn/mine.flac")
    assert f"{mine} was not made" in run(tmp_path, *TINY_DEMO, *only(0), ok=False).stderr
    mine.unlink()
    run(tmp_path, *TINY_DEMO, *only(0))


def test_without_a_ledger_only_finished_stages_are_recognised(tiny_demo, tmp_path):
    work = Work(shutil.copytree(tiny_demo, tmp_path / "work"))
    shutil.rmtree(stamps.ledger(work).folder)
    forget(work.root, 2)
    stamps.check_outputs(work, range(2))
    stamps.check_outputs(work, range(3, 9))
    with pytest.raises(TonelidError, match=r"exp/hmm/.* was not made"):
        stamps.check_outputs(work, range(9))


def test_a_setting_that_a_stamp_lacks_makes_the_stage_stale(tiny_demo, tmp_path):
    work = shutil.copytree(tiny_demo, tmp_path / "work")
    stamp = json.loads((work / "exp/stamps/4.json").read_text())
    del stamp["settings"]["order"]
    (work / "exp/stamps/4.json").write_text(json.dumps(stamp))
    assert "without the setting order; rerun from --stage 4" in run(work, *only(5), ok=False).stderr


def pack(folder, text):
    with manifest.replacing_model(folder) as draft:
        manifest.write_manifest(draft, {"text": text})


def test_there_is_a_whole_model_at_every_moment_of_replacing_one(tmp_path, monkeypatch):
    pack(tmp_path / "model", "old")
    rename = Path.rename

    def rename_and_look(source, target):
        rename(source, target)
        current = tmp_path / "model"
        manifest.read_manifest(current if current.exists() else tmp_path / "model.previous")

    monkeypatch.setattr(Path, "rename", rename_and_look)
    pack(tmp_path / "model", "new")
    assert [manifest.read_manifest(tmp_path / name)["text"] for name in ("model", "model.previous")] == ["new", "old"]


def test_an_interrupt_between_the_renames_restores_the_model(tmp_path, monkeypatch):
    pack(tmp_path / "model", "old")
    rename = Path.rename

    def rename_and_interrupt(source, target):
        rename(source, target)
        if target.name == "model.previous":
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        pack(tmp_path / "model", "new")
    assert manifest.read_manifest(tmp_path / "model")["text"] == "old"


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("needs the right to mount a small tmpfs")
    yield tmp_path
    call("umount", tmp_path)


def test_a_full_disk_gives_one_message_and_loses_nothing(tiny_demo, small_disk):
    work = shutil.copytree(tiny_demo, small_disk / "work")
    (work / "exp" / "report.html").unlink()
    room = {8: ("", 20_000), 6: ("", 40_000), 4: ("exp/lm", 40_000), 1: ("exp/features", 60_000), 0: ("data", 500_000)}
    for stage, (folder, free) in room.items():
        forget(work, stage)
        if folder:
            shutil.rmtree(work / folder)
        (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(work).free - free))
        message, *rest = run(work, *only(stage), ok=False).stderr.splitlines()
        assert "no space left on the disk" in message
        assert all("failed; see" in line for line in rest)
        manifest.read_manifest(work / "exp" / "model")
        (small_disk / "ballast").unlink()
        run(work, *only(stage))
    assert outcome(work) == outcome(tiny_demo)
    assert contents(work / "data/local/audio") == contents(tiny_demo / "data/local/audio")


def test_jobs_that_outlive_their_run_do_not_mix_with_the_next(tiny_demo, tmp_path):
    work = Work(shutil.copytree(tiny_demo, tmp_path / "work"))
    earlier = locks.current_run(work)
    with locks.working_for(work, earlier):
        assert "a job of another run" in run(work.root, *only(3), ok=False).stderr
    forget(work.root, 3)
    run(work.root, *only(3))
    logged = shlex.split((work.exp / "tokens/log/decode.1.log").read_text().splitlines()[0])
    call(RECIPE, *logged[2:])
    run(work.root, *only(3))
    assert "an earlier run" in call(RECIPE, *logged[2:], ok=False).stderr


def test_kaldis_launchers_work_whatever_the_work_directory_is_called(tiny_demo, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    work = tmp_path / "my JOB ñ $HOME"
    launcher = shlex.join([sys.executable, str(ROOT / "tests" / "kaldi_launcher.py"), "--mem", "2G"])
    run(work, *TINY_DEMO, "--stop-stage", "1", "--cmd", launcher)
    shutil.rmtree(work / "exp/features/q")
    assert contents(work / "exp/features") == contents(tiny_demo / "exp/features")
    assert list(work.glob("data/local/q/*"))
    assert "/q/" not in (work / "exp" / "stamps" / "0.json").read_text()
