import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from tonelid.errors import TonelidError
from tonelid.phonetics import ipa

SCRIPT = Path(__file__).parents[1] / "local" / "prepare_demo.py"


def prepare(out_dir, demo_minutes=0.5, targets=(), non_targets=(), unseen=()):
    settings = SimpleNamespace(demo_minutes=demo_minutes, targets=targets, non_targets=non_targets, unseen=unseen)
    runpy.run_path(str(SCRIPT))["prepare"](Path("unused"), out_dir, settings)


def table(path):
    return dict(line.split(maxsplit=1) for line in path.read_text("utf-8").splitlines())


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out_dir = tmp_path_factory.mktemp("demo")
    prepare(out_dir, 3, targets=("cmn",), non_targets=("jpn",), unseen=("rus",))
    return out_dir


def test_a_quarter_is_held_out_in_new_voices_and_sentences(demo):
    seconds, voices, sentences = {}, {}, {}
    for part in ("train", "test"):
        assert set(table(demo / part / "utt2lang").values()) == {"cmn", "jpn", "rus"}
        audio = [soundfile.info(path) for path in table(demo / part / "wav.scp").values()]
        assert all(info.samplerate == 16000 and 3 <= info.duration <= 11 for info in audio)
        seconds[part] = sum(info.duration for info in audio)
        speakers = set(table(demo / part / "utt2spk").values())
        voices[part] = {speaker[4:] for speaker in speakers}
        assert len(speakers) == 3 * len(voices[part])  # every language has every voice
        sentences[part] = set(table(demo / part / "text").values())
    assert seconds == pytest.approx({"train": 405, "test": 135}, rel=0.1)
    assert len(voices["train"]) >= 12
    assert not voices["train"] & voices["test"]
    assert not sentences["train"] & sentences["test"]


def test_labels_tile_and_match_the_audio(demo):
    rows = [line.split() for line in (demo / "test" / "phones.ctm").read_text("utf-8").splitlines()]
    for recording, path in table(demo / "test" / "wav.scp").items():
        samples, rate = soundfile.read(path)
        levels = {"silence": [], "vowel": []}
        now = 0
        for _, _, start, duration, symbol in (row for row in rows if row[0] == recording):
            assert float(start) == pytest.approx(now, abs=0.011)
            now = float(start) + float(duration)
            piece = samples[int(float(start) * rate) : int(now * rate)]
            levels.get(ipa.segments(symbol)[0].manner, []).append(piece.std())
        assert now == pytest.approx(len(samples) / rate, abs=0.011)
        assert np.percentile(levels["vowel"], 10) > 3 * max(levels["silence"]) > 0


def test_all_sixteen_languages_by_default(tmp_path):
    prepare(tmp_path)
    assert len(set(table(tmp_path / "test" / "utt2lang").values())) == 16
    for symbol in {line.split()[4] for line in (tmp_path / "train" / "phones.ctm").read_text("utf-8").splitlines()}:
        assert ipa.segments(symbol)


def test_two_runs_give_the_same_corpus(tmp_path):
    # Each in a new process, as espeak keeps the phase of its oscillators from one call to the next.
    code = "import runpy, sys, pathlib; runpy.run_path(sys.argv[1])['prepare'](pathlib.Path('.'), targets=('swe',))"
    runs = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        subprocess.run([sys.executable, "-c", code, __file__], cwd=folder, check=True)
        runs.append([path.read_bytes() for path in sorted(folder.rglob("*")) if path.suffix in (".flac", ".ctm")])
    assert len(runs[0]) == 18
    assert runs[0] == runs[1]


def test_a_language_that_the_demo_lacks_is_named(tmp_path):
    with pytest.raises(TonelidError, match="unseen: the demo cannot speak ces"):
        prepare(tmp_path, targets=("eng",), unseen=("ces",))
