"""What a new stream, corpus or listener relies on."""

import io
import json
import shutil
import subprocess

import numpy as np
import pytest
import soxr

from recipe_helpers import ONE_JOB, ROOT, TONELID, call, folder_corpus, results, run, table, tonelid
from tonelid import Identifier
from tonelid.audio.recording import read_audio
from tonelid.backend.fusion import Evidence, Fusion

HEAVY = ("kenlm", "pysptk", "hmmlearn", "numba")


def test_a_model_of_the_embedding_alone_needs_none_of_the_recipes_libraries(demo, tmp_path, monkeypatch):
    for name in HEAVY:
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    corpus = folder_corpus(demo, tmp_path / "corpus", {"eng": "eng", "cmn": "cmn", "vie": "vie"})
    work, new = tmp_path / "work", folder_corpus(demo, tmp_path / "new", {"deu": "deu"}) / "deu"
    run(work, "--corpus", "folder", "--corpus-dir", corpus, "--encoder", "none", "--streams", "embedding", *ONE_JOB)
    assert results(work)["fused", "test", "closed_accuracy"][0] > 0.8
    assert not any((work / "exp" / name).exists() for name in ("hmm", "tokens", "lm", "pitch", "model/hmm"))
    tonelid("enroll", "--model", work / "exp/model", "--language", "deu", "--output", tmp_path / "more", new)
    for command in ("identify", "segment", "explain"):
        assert "deu" in tonelid(command, "--model", tmp_path / "more", new / "clip 0.flac").stdout


def test_a_stream_may_know_only_some_languages():
    fusion = Fusion(("all", "some"), np.ones((2, 3)), np.zeros(12))
    scores = np.array([[[0.0, 0.0, 0.0], [3.0, 1.0, np.nan]]])
    [(first, second, unscored)] = fusion.log_likelihoods(Evidence(scores, np.array([5.0]), np.ones((1, 3), bool)))
    assert first > unscored > second


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_listener_decides_alike_however_the_samples_are_cut(demo, rate):
    identifier = Identifier(demo / "exp/model")
    speech = np.concatenate([read_audio(path) for path in list(table(demo / "data/test/wav.scp").values())[:12]])
    samples, decisions = soxr.resample(speech, 16000, rate), []
    for count in (1, 7, 1999):
        listener = identifier.listener()
        assert listener.result().language == "no-speech"
        for block in np.array_split(samples, count):
            listener.feed(block, rate)
        decisions.append(listener.finish())
    assert decisions[0] == decisions[1] == decisions[2]
    assert decisions[0].language == identifier.identify(samples, rate).language


def test_the_manuals_preparer_needs_no_edit_to_the_package(demo, tmp_path):
    tonelid("init", tmp_path)
    code = (ROOT / "docs/preparers.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "local/prepare_mine.py").write_text(code)
    folder_corpus(demo, tmp_path / "theirs", {"eng": "eng"})
    (tmp_path / "mine").mkdir()
    for number, clip in enumerate(folder_corpus(demo, tmp_path / "from", {"deu": "deu"}).glob("deu/*")):
        clip.rename(tmp_path / "mine" / f"de_{number % 5}_{number}.flac")
    call(
        "./run.sh",
        "--corpus",
        "mine folder",
        "--mine-dir",
        "mine",
        "--folder-dir",
        "theirs",
        "--stop-stage",
        "0",
        cwd=tmp_path,
    )
    assert set(table(tmp_path / "data/train/utt2lang").values()) == {"deu", "eng"}


def test_an_older_recipe_gets_one_message_and_its_upgrade_keeps_what_is_the_users(tmp_path, monkeypatch):
    monkeypatch.delenv("TONELID_RECIPE", raising=False)
    tonelid("init", tmp_path)
    old_path = (tmp_path / "path.sh").read_text().replace(" TONELID_RECIPE=2", "")
    (tmp_path / "path.sh").write_text(old_path)
    lines = [
        line for line in (tmp_path / "conf/default.conf").read_text().splitlines() if not line.startswith("streams")
    ]
    (tmp_path / "conf/default.conf").write_text("\n".join([*lines, "ogi_ts_dir=", "demo_minutes=0.5"]))
    [message] = call("./run.sh", cwd=tmp_path, ok=False).stderr.splitlines()
    assert "tonelid init --upgrade" in message
    tonelid("init", "--upgrade", tmp_path)
    assert (tmp_path / "before-upgrade-1/path.sh").read_text() == old_path
    call("./run.sh", "--targets", "eng deu", "--stop-stage", "0", cwd=tmp_path)
    assert json.loads((tmp_path / "exp/settings.json").read_text())["settings"]["demo_minutes"] == "0.5"


def test_the_pipes_of_a_format_1_trial_set_give_their_audio(demo, tmp_path):
    data = shutil.copytree(demo / "data", tmp_path / "data")
    trial, program = next(iter(table(data / "test_3s/wav.scp"))), TONELID.with_name("tonelid-recipe")
    today = subprocess.check_output([program, "trial-audio", data / "test_3s", trial])
    (data / "test_3s/cut_from").unlink()
    assert subprocess.check_output([program, "trial-audio", data / "test_3s", trial]) == today
    assert len(read_audio(io.BytesIO(today))) == 48000
