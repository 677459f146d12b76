"""No command from a file runs without --allow-pipes."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tonelid.data.datadir import Utterance, write_data_dir
from tonelid.data.pipes import check_no_shell_command, format_sphere_pipe, format_trial_pipe
from tonelid.data.trials import Piece, write_pieces
from tonelid.data.utterance_audio import AudioReader, open_wav_scp
from tonelid.errors import TonelidError

PIPE = "touch marker; cat eng.flac |"


@pytest.fixture
def download(run_in_process):
    write_data_dir(Path("download"), [Utterance("piped", "piped", PIPE, "speaker", "eng")])
    shutil.copy("cmn.flac", "download/other.flac")
    return Path("download")


def write_trial_directory(directory, split, utterance_id):
    write_data_dir(directory, [Utterance("trial", "trial", format_trial_pipe(directory, "trial"), "speaker", "eng")])
    write_pieces(directory, {"trial": [Piece(utterance_id, 0, 3000)]}, split)


@pytest.mark.parametrize("command", ["identify", "segment"])
@pytest.mark.parametrize("inputs", [["download"], ["download/wav.scp", "download/other.flac"]])
def test_pipe_runs_only_with_option(run_in_process, download, command, inputs):
    refused = run_in_process(command, "--format", "jsonl", *inputs, status=1)
    assert "--allow-pipes" in refused.stderr
    assert not Path("marker").exists()
    assert json.loads(refused.stdout.splitlines()[-1])["language"] == "cmn"
    allowed = run_in_process(command, "--format", "jsonl", "--allow-pipes", *inputs)
    assert json.loads(allowed.stdout.splitlines()[0])["language"] == "eng"
    assert Path("marker").exists()
    assert ("left out 1 audio file" in allowed.stderr) == (inputs == ["download"])


@pytest.mark.parametrize("options", [[], ["--corpus", "kaldi"]])
def test_evaluate_refuses_pipe(run_in_process, download, options):
    with pytest.raises(TonelidError, match="--allow-pipes"):
        run_in_process("evaluate", *options, "--output", "report", download)
    assert not Path("marker").exists()


def test_rerun_with_option_replaces_refusal(run_in_process, download):
    run_in_process("identify", "--output", "out.jsonl", download / "wav.scp", status=1)
    run_in_process("identify", "--output", "out.jsonl", "--allow-pipes", download / "wav.scp")
    record = json.loads(Path("out.jsonl").read_text())
    assert (record["file"], record["language"]) == ("piped", "eng")


def test_trial_pipe_needs_no_shell_and_hides_no_command(run_in_process, download, monkeypatch):
    write_data_dir(Path("test"), [Utterance("clip", "clip", "eng.flac", "speaker", "eng")])
    write_trial_directory(Path("plain"), "test", "clip")
    write_trial_directory(Path("nested"), "download", "piped")
    write_trial_directory(Path("cyclic"), "cyclic", "trial")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert "eng (English)" in run_in_process("identify", "plain").stdout
    assert "--allow-pipes" in run_in_process("identify", "nested", status=1).stderr
    assert "levels deep" in run_in_process("identify", "cyclic", status=1).stderr
    assert not Path("marker").exists()


def test_cached_pipes_hold_no_open_files(run_in_process):
    utterances = {str(index): Utterance(str(index), "r", f"cat eng.flac #{index} |", "s") for index in range(20)}
    reader = AudioReader(utterances)
    reader.utterance("0")
    descriptor_count = len(list(Path("/dev/fd").iterdir()))
    assert all(len(reader.utterance(name)) for name in utterances)
    assert len(list(Path("/dev/fd").iterdir())) == descriptor_count


def test_sphere_pipe_passes_its_path_as_one_argument(run_in_process, tmp_path, monkeypatch):
    program = tmp_path / "sph2pipe"
    program.write_text('#!/bin/sh\nexec cat "$4"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    source = format_sphere_pipe(str(shutil.copy("eng.flac", tmp_path / "a; touch marker 'b'.sph")))
    check_no_shell_command(source)
    assert open_wav_scp(source).measure_duration() > 3
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    "source",
    [
        "sph2pipe -f wav -p /a.sph; touch marker |",
        "sph2pipe -f wav -p /a.sph /overwritten.wav |",
        "sph2pipe -f wav -p /$(date) |",
        "sph2pipe -f wav -p -h |",
        "./sph2pipe -f wav -p /a.sph |",
        "tonelid-recipe python -c pass |",
        "tonelid-recipe trial-audio a b | sh |",
    ],
)
def test_lookalike_pipes_are_refused(source):
    with pytest.raises(TonelidError, match="--allow-pipes"):
        check_no_shell_command(source)
