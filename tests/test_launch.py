import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tonelid.cores import usable_cores

LAUNCHER = [Path(sys.executable).with_name("tonelid-launch")]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def launch(*arguments, launcher=LAUNCHER):
    return subprocess.run([*launcher, *arguments], capture_output=True, text=True, check=False, timeout=60)


def output(log):
    return [line for line in Path(log).read_text().splitlines() if not line.startswith("#")]


def test_the_script_runs_each_job_into_its_own_log():
    script = Path(__file__).parents[1] / "utils" / "run.sh"
    options = ["--mem", "2G", "--num_threads=1", "--gpu", "0"]
    result = launch(*options, "JOB=1:3", "log/a.JOB.log", "printf", "%s", "JOB", launcher=[script])
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    for job in "123":
        command, started, _, printed, ended = Path(f"log/a.{job}.log").read_text().splitlines()
        assert (command, printed) == (f"# printf %s {job}", job)
        assert started.startswith("# Started at")
        assert ended.startswith("# Ended (code 0)")


def test_arguments_meet_no_shell():
    arguments = ["two words", "$HOME", "*", "a;b", "a|b", "'", "", ">", "--mem", "--", "--help", "JOB"]
    assert launch("a.log", "printf", "[%s]\\n", *arguments).returncode == 0
    assert output("a.log") == [f"[{argument}]" for argument in arguments]


def test_job_is_not_replaced_in_folders_or_longer_words():
    replaced = {"JOB": "2", "JOB/a.JOB.ark": "JOB/a.2.ark", "split/JOB": "split/2", "JOB.txt": "2.txt"}
    untouched = ["my.JOB.d/file", "JOBS", "a/MY_JOB.txt", "a JOB"]
    launch("JOB=2:2", "JOB/JOB.log", "printf", "%s\\n", *replaced, *untouched)
    assert output("JOB/2.log") == [*replaced.values(), *untouched]


def test_a_pipeline_fails_if_any_command_does():
    assert launch("a.log", "echo", "abc", "|", "tr", "a-c", "A-C").returncode == 0
    assert output("a.log") == ["ABC"]
    result = launch("a.log", "sh", "-c", "exit 3", "|", "cat")
    assert result.returncode == 1
    assert "(code 3)" in result.stderr


@pytest.mark.parametrize("options", [["--max-jobs-run", "1"], ["--num-threads", str(usable_cores())]])
def test_jobs_beyond_the_limit_wait(options):
    assert launch(*options, "JOB=1:3", "JOB.log", "sh", "-c", "mkdir lock && sleep 0.1 && rmdir lock").returncode == 0


def test_jobs_within_the_limit_run_together():
    os.mkfifo("meeting")
    script = 'if [ "$0" = 1 ]; then echo met >meeting; else cat meeting; fi'
    launch("--max-jobs-run", "2", "JOB=1:2", "JOB.log", "sh", "-c", script, "JOB")
    assert output("2.log") == ["met"]


def test_failures_are_counted_and_the_first_is_shown():
    result = launch("JOB=1:3", "a.JOB.log", "sh", "-c", 'seq 100; echo "job $0" >&2; [ "$0" = 1 ]', "JOB")
    assert result.returncode == 1
    assert "2 of 3 jobs failed; a.2.log" in result.stderr
    assert "job 2" in result.stderr
    assert len(result.stderr.splitlines()) < 25


def test_a_users_fault_is_shown_alone():
    result = launch("a.log", "sh", "-c", "echo chatter; echo 'tonelid: error: x.wav is empty' >&2; exit 1")
    assert result.stderr == "tonelid: error: x.wav is empty\ntonelid: the job failed; see a.log\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["JOB=1:2", "a.log", "true"], "a.log: several jobs need JOB"),
        (["JOB=1:0", "JOB.log", "true"], "JOB=1:0"),
        (["JOB=0:2", "JOB.log", "true"], "JOB=0:2"),
        (["--max-jobs-run", "0", "a.log", "true"], "--max-jobs-run"),
        (["--colour=red", "a.log", "true"], "--colour"),
        (["a.log"], "give a log and a command"),
        (["a.log", "true", "|"], "a command on each side"),
        (["a.log", "./absent"], "cannot run ./absent"),
        (["a.log", "yes", "|", "./absent"], "cannot run ./absent"),
    ],
)
def test_a_bad_call_is_explained(arguments, message):
    result = launch(*arguments)
    assert result.returncode
    assert message in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="finding a job's own children needs /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_jobs_and_their_children(number):
    os.mkfifo("alive")
    arguments = ["--max-jobs-run", "1", "JOB=1:2", "JOB.log", "sh", "-c", "sleep 120 >alive; true"]
    # A test run started in the background would otherwise pass on an ignored SIGINT.
    launcher = subprocess.Popen([*LAUNCHER, *arguments], preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    with Path("alive").open() as alive:
        launcher.send_signal(number)
        assert launcher.wait(60) == 128 + number
        assert select.select([alive], [], [], 30)[0], "the job's child still holds the pipe open"
    assert "(code 143)" in Path("1.log").read_text()
    assert not Path("2.log").exists()


def test_the_launcher_imports_no_numpy():
    check = "import sys, tonelid.launch.local; sys.exit('numpy' in sys.modules)"
    assert launch("-c", check, launcher=[sys.executable]).returncode == 0
