"""utils/slurm.sh on a real Slurm of one machine, and on mocks for a second cluster."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from recipe_helpers import ROOT, call, contents, run

SLURM = ROOT / "utils" / "slurm.sh"
CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmUser=root
MailProg=/bin/true
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
"""
# The daemons listen on whatever their host's name resolves to, so they are given the name of the loopback address.
AS_LOCALHOST = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "-"]


on_slurm = pytest.mark.usefixtures("_slurm")


def wait_for(condition):
    while not condition():
        time.sleep(0.1)


def queue():
    return call("squeue", "--noheader", "--array", "--format=%i").stdout.split()


@pytest.fixture(scope="module")
def _slurm():
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch"))) or os.geteuid():
        pytest.skip("needs root and Slurm: apt install slurmctld slurmd slurm-client")
    if subprocess.run([*AS_LOCALHOST, "true"], check=False).returncode:
        pytest.skip("needs a host name of its own (unshare --uts), to keep Slurm on 127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [one.getsockname()[1], other.getsockname()[1]]
    # Not pytest's folder, whose path may be too long for Slurm's sockets.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder, "slurm.conf").write_text(CONF.format(host="localhost", ports=ports, folder=folder))
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        daemons = [subprocess.Popen([*AS_LOCALHOST, name, "-D"]) for name in ("slurmctld", "slurmd")]
        try:
            while "idle\n" not in subprocess.run(["sinfo", "-ho%t"], capture_output=True, text=True).stdout:
                assert all(daemon.poll() is None for daemon in daemons)
                time.sleep(0.2)
            sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
            assert {f"0100007F:{port:04X}" for port in ports} <= {row[1] for row in sockets if row[3] == "0A"}
            yield
            call("scancel", "--user=root")
            wait_for(lambda: not queue())
        finally:
            for daemon in daemons:
                daemon.terminate()
                daemon.wait()


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start_sleepers(**options):
    """Job 1 runs, and job 2 waits for it."""
    command = [SLURM, "--max-jobs-run", "1", "JOB=1:2", "a.JOB.log", "sh", "-c", "echo $$ | tee pid; exec sleep 200"]
    launcher = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options)
    wait_for(lambda: launcher.poll() is not None or (Path("pid").exists() and Path("pid").read_text()))
    return launcher, int(Path("pid").read_text())


@on_slurm
def test_a_cluster_gives_the_local_model_and_scores(demo, tmp_path):
    made = shutil.ignore_patterns("tokens", "lm", "pitch", "embedding", "model", "scores")
    work = shutil.copytree(demo, tmp_path / "100%j 'ñ' $(touch x) JOB", ignore=made)
    run(work, "--stage", "3", "--stop-stage", "7", "--cmd", "utils/slurm.sh", "--nj", "2")
    for folder in ("exp/model", "exp/scores"):
        assert contents(work / folder) == contents(demo / folder)
    assert call("squeue", "-h", "--array", "--states=CD", "--name=tonelid-decode", "-o%K").stdout.count("\n") == 2


@on_slurm
def test_resources_come_from_the_conf_and_arguments_meet_no_shell():
    Path("job.conf").write_text('mem=1G\ntime=7  # minutes\npartition=other\ncomment="a b"\n')
    script = 'printf "[%s]\\n" "$@"; scontrol show job "$SLURM_JOB_ID"'
    words = ["two words", "$HOME", "*", "a;b", "'", "", "%a\\"]
    call(SLURM, "--config", ".", "--mem", "2G", "--num-threads", "2", "%j\\ a.log", "sh", "-c", script, "-", *words)
    log = Path("%j\\ a.log").read_text()
    assert "".join(f"[{word}]\n" for word in words) in log
    for asked in ("MinMemoryNode=2G", "TimeLimit=00:07:00", "Partition=other", "Comment=a b", "CPUs/Task=2"):
        assert asked in log


@on_slurm
def test_only_the_encoders_jobs_ask_for_a_gpu(demo_copy):
    path = demo_copy / "exp" / "settings.json"
    record = json.loads(path.read_text())
    record["settings"] |= {"device": "cuda", "encoder": "openai/whisper-tiny"}
    path.write_text(json.dumps(record))
    script = '. "$0/path.sh"; . "$0/utils/stage.sh"; work=$1 work_for_jobs=$1 nj=1 launcher=("$2"); run_jobs "$3"'
    assert "--gpu" not in call("bash", "-c", script, ROOT, demo_copy, "echo", "decode").stdout
    [refusal] = call("bash", "-c", script, ROOT, demo_copy, SLURM, "extract", ok=False).stderr.splitlines()
    assert "gres" in refusal  # this cluster has no GPU


@on_slurm
def test_a_failed_job_shows_its_log():
    result = call(SLURM, "JOB=1:2", "a.JOB.log", "sh", "-c", 'echo "job $0 says"; [ "$0" = 1 ]', "JOB", ok=False)
    assert all(words in result.stderr for words in ("1 of 2 jobs failed; a.2.log", "  job 2 says", "FAILED"))


@on_slurm
def test_cancelled_jobs_fail_even_if_an_earlier_run_succeeded():
    Path("a.2.log").write_text("# Ended (code 0)\n")
    launcher, pid = start_sleepers()
    call("scancel", queue()[0].partition("_")[0])
    message = launcher.communicate()[1]
    assert launcher.returncode == 1
    assert all(words in message for words in ("2 of 2 jobs failed", f"  {pid}\n", "CANCELLED"))


@pytest.mark.parametrize(("command", "ok"), [("true", True), ("false", False)])
@on_slurm
def test_a_job_that_slurm_has_forgotten_is_judged_by_its_log(tmp_path, command, ok):
    # Slurm forgets only after minutes, so this squeue does as soon as the job has ended.
    Path("squeue").write_text(
        f'#!/bin/sh\nwhile [ -n "$({shutil.which("squeue")} -h)" ]; do sleep 0.2; done\n'
        "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1\n"
    )
    Path("squeue").chmod(0o755)
    result = call(SLURM, "a.log", command, ok=ok, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert ("gone from the queue" in result.stderr) != ok


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@on_slurm
def test_a_signal_cancels_the_array(number):
    launcher, pid = start_sleepers(preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    os.killpg(launcher.pid, number)
    launcher.communicate()
    assert launcher.returncode == 128 + number
    assert not queue()
    assert not Path(f"/proc/{pid}/cwd").exists()


def test_jobs_on_another_cluster_are_followed_and_cancelled_there(tmp_path):
    elsewhere = 'case "$*" in *--clusters=far*7) ;; *) echo "Invalid job id specified" >&2; exit 1 ;; esac'
    mocks = {
        "sbatch": "echo RUNNING > state; echo '7;far'",
        "squeue": f'touch asked; {elsewhere}; echo "CLUSTER: far"; echo "1 $(cat state)"',
        "scancel": f"{elsewhere}; echo CANCELLED > state",
    }
    for name, script in mocks.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with subprocess.Popen([SLURM, "a.log", "true"], env=environment) as launcher:
        wait_for(lambda: launcher.poll() is not None or Path("asked").exists())
        launcher.terminate()
    assert "as Slurm job 7_1: CANCELLED" in Path("a.log").read_text()
