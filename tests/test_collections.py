"""Many inputs at once, and two experiments side by side."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from itertools import count, islice

import numpy as np
import pytest
import soundfile
from scipy.stats import binomtest

from recipe_helpers import TONELID, call, identify, tonelid
from tonelid import Identifier, Policy, TonelidError
from tonelid.arrays import save_arrays
from tonelid.audio.recording import read_audio
from tonelid.cli.sorting import folder_name
from tonelid.data.datadir import Utterance, write_data_dir
from tonelid.experiment.work import Work
from tonelid.model.file_listener import FileListener
from tonelid.report.comparison import Experiment, compare, mcnemar
from tonelid.workers import in_order


@pytest.fixture(scope="module")
def identifier(stored):
    return Identifier(stored / "speech")


@pytest.fixture
def ask(stored, tmp_path, monkeypatch):
    """Runs the command beside eng.flac and cmn.flac, with a system that needs no recognisers."""
    monkeypatch.chdir(tmp_path)
    for name in ("eng.flac", "cmn.flac"):
        shutil.copy(stored / name, name)
    return lambda *words, **options: tonelid(
        "identify", "--model", stored / "speech", "--system", "embedding", *words, **options
    )


def test_every_kind_of_listing(ask, stored, tmp_path):
    listings = {
        "paths.txt": "eng.flac\r\n\r\nabsent.wav\r\ncmn.flac\r\n",
        "one.csv": "path\ncmn.flac\ncmn.flac\n",
        "sub/labelled.tsv": "file\tlanguage\tsplit\n../eng.flac\t\tholiday\n",
        "parts.jsonl": '{"audio": {"path": "eng.flac"}, "start": 0.5, "end": 2}\n',
        "wav.scp": "a cat cmn.flac |\nb eng.flac\nc\n",
        "empty.list": "",
    }
    (tmp_path / "sub").mkdir()
    for name, text in listings.items():
        (tmp_path / name).write_text(text)
    shutil.copy("eng.flac", "audio.txt")
    rows = list(
        csv.DictReader(io.StringIO(ask("--allow-pipes", "--format", "csv", *listings, "audio.txt", ok=False).stdout))
    )
    whole = {name: f"{round(soundfile.info(f'{name}.flac').duration, 3):.4f}" for name in ("eng", "cmn")}
    assert [(row["file"], row["duration"], bool(row["error"])) for row in rows] == [
        ("eng.flac", whole["eng"], False),
        ("absent.wav", "", True),
        *[("cmn.flac", whole["cmn"], False)] * 3,
        ("sub/../eng.flac", whole["eng"], False),
        ("eng.flac#t=0.5,2", "1.5000", False),
        ("wav.scp:3", "", True),
        ("a", whole["cmn"], False),
        ("b", whole["eng"], False),
        ("empty.list", "", True),
        ("audio.txt", whole["eng"], False),
    ]
    assert list(rows[0])[11:] == ["error", "warning", "likeliest", "duration", "speech_seconds", "shares", "opinion"]
    (tmp_path / "phones.list").write_text(f"{stored / 'cmn.ctm'}\n")
    assert [one["language"] for one in identify(stored / "transcripts", "phones.list")] == ["cmn"]


def test_speech_seconds_are_of_the_whole_recording(identifier, stored, monkeypatch):
    clip = read_audio(stored / "eng.flac")
    once = identifier.identify(clip, 16000, system="embedding").speech_seconds
    repeats = int(450 / once)  # more than the sampler keeps
    long = identifier.identify(
        np.r_[np.tile(clip, repeats), np.zeros(1_600_000, np.float32)], 16000, system="embedding"
    )
    assert long.speech_seconds == pytest.approx(repeats * once, rel=0.1)
    assert long.duration == pytest.approx(repeats * len(clip) / 16000 + 100)
    monkeypatch.setattr(type(identifier.model.extractor.frontend.encoder), "stops_early", True)
    listener = FileListener(identifier.speech_model, "fused", Policy(stop_probability=0))
    listener.feed(np.tile(clip, 8))
    assert listener.hear().features.seconds < 4 * once
    assert listener.result().speech_seconds == pytest.approx(8 * once, rel=0.1)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_torn_output_resumes(ask, tmp_path, name):
    soundfile.write('=two, "é".wav', np.zeros((800, 2)), 8000)
    words = ("--output", name, "--channel", "each", "absent.wav", "eng.flac", '=two, "é".wav', "eng.flac", name)
    output = tmp_path / name
    output.touch()
    ask(*words, ok=False)
    whole = output.read_bytes()
    assert len(whole.splitlines()) == 5 + name.endswith("csv")
    last_three = len(b"".join(whole.splitlines(keepends=True)[-3:]))
    for size in (3, len(whole) - last_three + 20, len(whole) - 1):
        output.write_bytes(whole[:size])
        ask(*words, ok=False)
        assert output.read_bytes() == whole


def test_a_killed_run_resumes(ask, stored, tmp_path):
    soundfile.write("silent.wav", np.zeros(800), 8000)
    names = ["silent.wav"] * 3000
    (tmp_path / "all.txt").write_text("\n".join(names))
    words, output = ["--nj", "2", "--output", "out.tsv", "all.txt"], tmp_path / "out.tsv"
    command = [TONELID, "identify", "--model", stored / "speech", "--system", "embedding", *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (output.exists() and output.stat().st_size > 1000):
            time.sleep(0.002)
        process.kill()
        process.communicate(timeout=20)  # the pipe closes once the workers have gone too
    assert 1 < len(output.read_text().splitlines()) < len(names)
    ask(*words)
    assert [line.split("\t")[0] for line in output.read_text().splitlines()] == ["file", *names]


def test_only_its_own_output_is_added_to(ask, tmp_path):
    output = tmp_path / "out.csv"
    ask("--output", output, "eng.flac")
    ours = output.read_text()
    for text, words, reason in [
        (ours, ["--closed-set"], "other options (closed_set)"),
        (ours + "a note of mine", [], "last line"),
        ("path,language\ncmn.flac,cmn\n", [], "did not write"),
    ]:
        output.write_text(text)
        assert reason in ask("--output", output, *words, "eng.flac", "cmn.flac", ok=False).stderr
        assert output.read_text() == text
    (tmp_path / "mine.csv").write_text(ours)
    assert "exists" in ask("--output", "mine.csv", "cmn.flac", ok=False).stderr
    assert (tmp_path / "mine.csv").read_text() == ours


@pytest.mark.parametrize("how", [[], ["--copy"]])
def test_sorting_keeps_namesakes_and_replaces_nothing(ask, tmp_path, how):
    files = [tmp_path / "calls" / folder / "x.wav" for folder in "ab"]
    for length, file in enumerate(files, start=800):
        file.parent.mkdir(parents=True)
        soundfile.write(file, np.zeros(length), 8000)
    folder = tmp_path / "sorted/no-speech"
    folder.mkdir(parents=True)
    (folder / "x.wav").write_bytes(b"mine")
    for _ in range(2):
        ask("--sort-into", "sorted", *how, "calls")
    assert sorted(map(type(folder).read_bytes, folder.iterdir())) == sorted([b"mine", *(f.read_bytes() for f in files)])
    assert sum(path.is_symlink() for path in folder.iterdir()) == (0 if how else 2)


def test_labels_are_safe_as_folder_names():
    labels = ["no-speech", "中文", "..", "a/b", "a%2Fb", "con", "cont"]
    assert list(map(folder_name, labels)) == ["no-speech", "中文", "%2E%2E", "a%2Fb", "a%252Fb", "%63on", "cont"]


@pytest.mark.parametrize("forks", [True, False])
def test_many_inputs_of_every_form(identifier, stored, monkeypatch, forks):
    monkeypatch.setattr("tonelid.workers._forking_is_safe", lambda: forks)
    eng, cmn = stored / "eng.flac", stored / "cmn.flac"
    samples = read_audio(cmn)

    def inputs():
        yield from (str(eng), float("nan"), stored / "absent.wav", (samples, None), {"bytes": b"junk"}, ("a", "b"))
        with eng.open("rb") as file:
            yield file
        yield from ((samples, 16000), {"array": np.stack([samples] * 2), "sampling_rate": 16000, "path": "absent"})
        yield from ({"bytes": eng.read_bytes(), "path": "absent"}, {"bytes": None, "path": str(cmn)})

    answers = identifier.identify_many(inputs(), system="embedding", workers=2)
    found = [None if isinstance(one, TonelidError) else one.language for one in answers]
    assert found == ["eng", *[None] * 5, "eng", "cmn", "cmn", "eng", "cmn"]


@pytest.mark.parametrize("may_fork", [True, False])
def test_work_in_flight_is_bounded_and_in_order(may_fork):
    def slow_at_first(number):
        time.sleep(0.3 if number == 0 else 0)
        return number, (os.getpid(), threading.get_ident())

    endless = count()
    numbers, workers = zip(*islice(in_order(slow_at_first, endless, 2, may_fork=may_fork), 5), strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert next(endless) < 20
    assert len(set(workers)) == 2


def experiment(root, stored, trials):
    """A scored work directory, from {id: (the audio's bytes, language, answer)}."""
    work = Work(root)
    shutil.copytree(stored / "speech", work.model)
    for name, (audio, _, _) in trials.items():
        (root / name).write_bytes(audio)
    write_data_dir(
        work.test, [Utterance(name, name, str(root / name), name, one[1], duration=1) for name, one in trials.items()]
    )
    work.settings_file.write_text("{}")
    work.task_file.write_text(json.dumps({"unseen": [], "test_sets": {"test": 0}}))
    answers = {"decisions": np.array([one[2] for one in trials.values()]), "scores": np.zeros((len(trials), 2))}
    for system in json.loads((work.model / "model.json").read_text())["systems"]:
        save_arrays(work.answers(system, "test", ".npz"), answers)
    return Experiment(work, None)


def test_trials_are_paired_by_their_audio(stored, tmp_path):
    first = {"a": (b"1", "eng", "eng"), "b": (b"2", "eng", "cmn"), "c": (b"3", "eng", "eng"), "d": (b"4", "eng", "eng")}
    other = {"a": (b"2", "eng", "eng"), "b": (b"1", "eng", "eng"), "c": (b"9", "eng", "cmn"), "d": (b"4", "cmn", "cmn")}
    [one] = compare(experiment(tmp_path / "a", stored, first), experiment(tmp_path / "b", stored, other))
    assert (one.pairs, one.disputed, one.only_one_right) == ([(True, True), (False, True)], 1, (0, 1))
    program = "from tonelid.cli.recipe import main; main()"
    assert "has not finished" in call(sys.executable, "-c", program, "compare", tmp_path, tmp_path, ok=False).stderr


def test_mcnemar_is_the_exact_binomial_test():
    assert mcnemar(0, 0) == 1
    for first, second in [(0, 6), (12, 3), (5, 5), (400, 470)]:
        assert mcnemar(first, second) == pytest.approx(binomtest(first, first + second).pvalue)
