"""The recipe end to end, on synthetic speech."""

import json
import os
import random
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import soundfile

from recipe_helpers import (
    ONE_JOB,
    ROOT,
    SMALL_DEMO,
    TINY_DEMO,
    call,
    contents,
    folder_corpus,
    identify,
    results,
    run,
    table,
)
from tonelid.backend.paper import TABLE_3
from tonelid.experiment.work import Work

QUICK = ("--recognisers", "eng cmn", "--hmm-iterations", "3", "--discountings", "wb gt", "--encoder", "none", *ONE_JOB)


def test_demo_is_accurate_and_says_that_it_is_synthetic(demo):
    figures = results(demo)
    accuracy, trials = figures["ubpm-wb", "test_10s", "accuracy"]
    assert accuracy > 0.85
    assert trials >= 15
    assert all((system, "test_3s", "accuracy") in figures for system in TABLE_3)
    assert (("ubpm-kn", "test", "accuracy") in figures) == bool(shutil.which("lmplz"))
    report = (demo / "exp" / "RESULTS").read_text()
    assert all(words in report for words in ("SYNTHETIC", "Table 2", "Table 3", "timed labels", "mix speakers"))


def test_speakers_stay_apart(demo):
    train, test = (set(table(demo / "data" / name / "utt2spk").values()) for name in ("train", "test"))
    assert train
    assert test
    assert not train & test


@pytest.mark.parametrize("name", ["train", "test", "test_3s", "train_10s"])
def test_data_directories_are_valid(demo, name):
    call(ROOT / "utils" / "validate_data_dir.sh", demo / "data" / name)


def test_trials_and_scores_join(demo):
    trials, scores = (
        [line.split() for line in path.read_text().splitlines()]
        for path in (demo / "data" / "test_3s" / "trials", demo / "exp" / "scores" / "ubpm-wb" / "test_3s")
    )
    assert [row[:2] for row in trials] == [row[:2] for row in scores]
    assert {row[2] for row in trials} == {"target", "nontarget"}


@pytest.mark.parametrize("system", ["fused", "ubpm-wb", "garbage", "gate-ubpm-wb"])
def test_identify_agrees_with_stage_7(demo, tmp_path, system):
    model = shutil.copytree(demo / "exp" / "model", tmp_path / "moved model")
    files = table(demo / "data" / "test" / "wav.scp")
    answers = [answer["language"] for answer in identify(model, "--system", system, *files.values())]
    assert dict(zip(files, answers, strict=True)) == table(demo / "exp" / "scores" / system / "test.decisions")


def test_a_trials_pipe_gives_its_audio(demo, tmp_path):
    name, pipe = next(iter(table(demo / "data" / "test_10s" / "wav.scp").items()))
    call("bash", "-c", f'. "$0/path.sh"; {pipe} cat > "$1"', ROOT, tmp_path / "trial.wav")
    assert soundfile.info(tmp_path / "trial.wav").duration == 10
    [answer] = identify(demo / "exp" / "model", "--system", "ubpm", tmp_path / "trial.wav")
    assert answer["language"] == table(demo / "exp" / "scores" / "ubpm" / "test_10s.decisions")[name]


def test_test_labels_and_the_number_of_jobs_change_no_model_file(tiny_demo, tmp_path):
    for name in ("train", "test"):
        shutil.copytree(tiny_demo / "data" / name, tmp_path / "corpus" / name)
    labels = table(tiny_demo / "data" / "test" / "utt2lang")
    shuffled = random.Random(0).sample(list(labels.values()), len(labels))
    (tmp_path / "corpus/test/utt2lang").write_text("".join(f"{a} {b}\n" for a, b in zip(labels, shuffled, strict=True)))
    (tmp_path / "corpus/test/lang2utt").unlink()
    options = ("--corpus", "kaldi", "--corpus-dir", tmp_path / "corpus", "--encoder", "none", "--nj", "1000")
    options += ("--final-model", "false")
    run(tmp_path / "work", *TINY_DEMO, *options)
    ours, theirs = (json.loads((work / "exp/model/model.json").read_text()) for work in (tmp_path / "work", tiny_demo))
    assert {name for name in ours if ours[name] != theirs[name]} == {"synthetic", "checksum"}  # it lists every file's
    for name in ("exp/scores/ubpm-wb/test", "exp/scores/fused/test"):
        assert (tmp_path / "work" / name).read_bytes() == (tiny_demo / name).read_bytes()
    assert results(tmp_path / "work")["ubpm-wb", "test", "accuracy"][0] < 0.6


def test_rerun_after_an_edit_equals_a_clean_run(demo, demo_copy, tmp_path):
    conf = tmp_path / "edited.conf"
    conf.write_text(SMALL_DEMO + "order=2\n")
    refusal = run(demo_copy, "--stage", "5", "--config", conf, ok=False).stderr
    assert "order" in refusal
    assert "--stage 4" in refusal
    run(demo_copy, "--stage", "4", "--config", conf)
    run(tmp_path / "clean", "--config", conf, "--nj", "1")
    for folder in ("exp/model", "exp/scores"):
        assert contents(demo_copy / folder) == contents(tmp_path / "clean" / folder) != contents(demo / folder)
    assert results(demo_copy) == results(tmp_path / "clean")


def test_an_edit_that_an_option_masks_is_pointed_out(demo_copy, tmp_path):
    conf = tmp_path / "mine.conf"
    conf.write_text(SMALL_DEMO)
    run(demo_copy, "--stage", "8", "--config", conf, "--order", "3")
    conf.write_text(SMALL_DEMO + "order=2\n")
    assert "--order 3 still holds" in run(demo_copy, "--stage", "8").stderr


def test_missing_input_is_named_and_then_made_again(tiny_demo, tiny_copy):
    lost = next((tiny_copy / "exp" / "tokens").glob("*.npz"))
    lost.unlink()
    refusal = run(tiny_copy, "--stage", "4", ok=False).stderr
    assert lost.name in refusal
    assert "--stage 3" in refusal
    run(tiny_copy, "--stage", "3", "--stop-stage", "3")
    assert contents(tiny_copy / "exp/tokens") == contents(tiny_demo / "exp/tokens")


def test_a_killed_stage_is_not_taken_as_finished(tiny_demo, tiny_copy):
    shutil.rmtree(tiny_copy / "exp" / "features")
    command = [ROOT / "run.sh", "--work-dir", tiny_copy, "--stage", "1", "--nj", "1"]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as process:
        while not (marks := list(tiny_copy.glob("exp/features/.done/extract.*"))):
            assert process.poll() is None
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGSTOP)
        assert "another run" in run(tiny_copy, "--stage", "1", ok=False).stderr
        os.killpg(process.pid, signal.SIGKILL)
    assert "stage 1 has not finished" in run(tiny_copy, "--stage", "2", ok=False).stderr
    finished = tiny_copy / "exp" / "features" / f"{marks[0].suffix[1:]}.npz"
    written = finished.stat().st_mtime_ns
    run(tiny_copy, "--stage", "1")
    assert finished.stat().st_mtime_ns == written
    assert results(tiny_copy) == results(tiny_demo)


def test_a_bare_folder_of_two_languages_with_bad_files(demo, tmp_path):
    corpus = folder_corpus(demo, tmp_path / "my corpus", {"cmn": "北方话", "deu": "$(touch${IFS}x)"})
    bad = corpus / "北方话"
    (bad / "empty.wav").touch()
    soundfile.write(bad / "silent.wav", np.zeros(16000), 16000)
    soundfile.write(bad / "truncated.wav", *soundfile.read(bad / "clip 0.flac"))
    os.truncate(bad / "truncated.wav", 20000)
    output = run(tmp_path / "work", "--corpus", "folder", "--corpus-dir", corpus, *QUICK)
    skipped = (tmp_path / "work/data/skipped").read_text()
    assert len(skipped.splitlines()) == 2
    assert all(name in skipped and name in output.stderr for name in ("empty.wav", "silent.wav"))
    assert "truncated.wav" in (tmp_path / "work/data/damaged").read_text()
    report = (tmp_path / "work/exp/RESULTS").read_text()
    assert all(words in report for words in ("Skipped 2", "self-trained", "No non-targets", "Tone unknown", "gate-*"))
    assert results(tmp_path / "work")["ubpm-wb", "test_3s", "closed_accuracy"][0] > 0.8


def test_flat_start_from_text_with_a_dev_set_and_pooling(demo, tmp_path):
    for name, source in (("train", "train"), ("dev", "test"), ("test", "test")):
        shutil.copytree(demo / "data" / source, tmp_path / "corpus" / name, ignore=shutil.ignore_patterns("*.ctm"))
    work = tmp_path / "work"
    run(work, "--corpus", "kaldi", "--corpus-dir", tmp_path / "corpus", "--targets", "cmn eng deu", *QUICK)
    assert "flat start" in (work / "exp/RESULTS").read_text()
    assert results(work)["ubpm-wb", "test", "closed_accuracy"][0] > 0.8
    assert results(work)["ubpm-wb", "test", "unseen_eer"][1] == len(table(demo / "data/test/utt2lang"))
    call(ROOT / "utils/pool_folds.sh", work, work, tmp_path / "pooled" / "exp")
    value, trials = results(work)["ubpm", "test", "accuracy"]
    assert results(tmp_path / "pooled")["ubpm", "test", "accuracy"] == (value, 2 * trials)
    assert "a run of its own" in call(ROOT / "utils/pool_folds.sh", work, work, ok=False).stderr
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots" / "mine.png").touch()
    assert "mine.png was not made" in call(ROOT / "utils/pool_folds.sh", work, tmp_path, ok=False).stderr


def test_stage_0_caps_a_fold_and_spares_the_users_directories(demo, tmp_path):
    corpus = folder_corpus(demo, tmp_path / "corpus", {"cmn": "cmn", "deu": "deu"}, clips=8)
    for path in corpus.glob("*/*.flac"):
        for copy in range(4):
            shutil.copy(path, path.with_stem(f"{path.stem} {copy}"))
    (tmp_path / "none").mkdir()  # no encoder's folder
    own = tmp_path / "data" / "train_100utts"
    own.mkdir(parents=True)
    options = ["--corpus", "folder", "--corpus-dir", corpus, "--encoder", "none", "--max-test-hours", "0.01"]
    output = call(ROOT / "run.sh", "--work-dir", tmp_path, "--stop-stage", "0", *options, cwd=tmp_path)
    assert "max_test_hours=0.01" in output.stderr
    assert 50 < sum(map(float, table(tmp_path / "data/test/utt2dur").values())) <= 72
    assert own.is_dir()
    assert Work(tmp_path).settings.encoder == "none"


def test_a_language_with_one_clip_is_refused(demo, tmp_path):
    corpus = folder_corpus(demo, tmp_path / "corpus", {"cmn": "cmn", "deu": "deu"})
    folder_corpus(demo, corpus, {"eng": "lonely"}, clips=1)
    message = run(tmp_path / "work", "--corpus", "folder", "--corpus-dir", corpus, *QUICK, ok=False).stderr
    assert "lonely has 1 usable clip" in message


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--oder", "2"], "did you mean order"),
        (["--order", "99"], "order='99'"),
        (["--nj", "1e9"], "nj="),
        (["--stage", "4"], "stage 0 has not finished"),
        (["--corpus", "nonesuch"], "corpus=nonesuch"),
        (["--corpus", "folder", "--corpus-dir", "no/such/place"], "no/such/place"),
        (["--config", "no.conf"], "no.conf"),
        (["--targets", "a", "b"], "quote lists"),
    ],
)
def test_bad_options_get_one_message(tmp_path, options, named):
    [message] = run(tmp_path, *options, ok=False).stderr.splitlines()
    assert named in message


def test_data_of_the_users_own_is_never_overwritten(tmp_path):
    (tmp_path / "data" / "train").mkdir(parents=True)
    (tmp_path / "data" / "train" / "wav.scp").write_text("mine")
    assert "not made by this recipe" in run(tmp_path, ok=False).stderr
    assert "write over" in run(tmp_path, "--corpus", "kaldi", "--corpus-dir", tmp_path / "data/train", ok=False).stderr
    assert (tmp_path / "data" / "train" / "wav.scp").read_text() == "mine"


def test_help_shows_the_real_defaults():
    assert (ROOT / "conf" / "default.conf").read_text() in call(ROOT / "run.sh", "--help").stdout


def test_broad_ngrams_on_speech_stand_beside_their_upper_bound(demo):
    speech, labels = (results(demo)[f"house5-3-{source}", "test_3s", "eer"][0] for source in ("speech", "labels"))
    assert labels <= speech < 0.4


def test_a_short_non_target_is_rejected_at_every_length(demo, tmp_path):
    corpus = folder_corpus(demo, tmp_path / "corpus", {"cmn": "cmn", "deu": "deu"}, clips=99)
    folder_corpus(demo, corpus, {"rus": "rus"}, clips=8)
    options = ("--corpus", "folder", "--corpus-dir", corpus, "--non-targets", "rus", "--inner-folds", "2", *QUICK)
    run(tmp_path / "work", *options, "--stop-stage", "6")
    thresholds = json.loads((tmp_path / "work/exp/model/model.json").read_text())["thresholds"]["ubpm-wb"]["all"]
    assert "rus" not in table(tmp_path / "work/data/train_30s/utt2lang").values()
    assert min(thresholds) > -1
