"""Stage 0 on a corpus far over its caps, of which it opens only what it chooses."""

import random
import runpy
from collections import Counter

import numpy as np
import pytest
import soundfile

from recipe_helpers import ROOT, run, settings, table
from tonelid.audio.mp3_length import mp3_length
from tonelid.audio.recording import read_audio
from tonelid.corpus import Utterance, read_data_dir, shortlist, write_data_dir
from tonelid.data.folds import assign_folds
from tonelid.data.selection import in_turns
from tonelid.data.utterance_audio import audio_source, trial_audio
from tonelid.errors import TonelidError

CAPS = ("--max-hours", "0.05", "--max-test-hours", "0.02")  # 180 s and 72 s


def sound(path, seconds, level=0.3):
    soundfile.write(path, np.random.default_rng(0).uniform(-level, level, int(16000 * seconds)), 16000)
    return path


def clips(language, sources, speakers=20):
    names = [f"s{number % speakers:02}-{language}{number:04}" for number in range(len(sources))]
    return [Utterance(name, name, str(own), name[:3], language) for name, own in zip(names, sources, strict=True)]


def stage_0(work, utterances, *options):
    write_data_dir(work / "corpus", utterances)
    run(work, "--corpus", "kaldi", "--corpus-dir", work / "corpus", "--encoder", "none", "--stop-stage", 0, *options)
    return read_data_dir(work / "data/train"), read_data_dir(work / "data/test")


def seconds(utterances):
    total = Counter()
    for one in utterances:
        total[one.language] += one.duration
    return total


def test_unchosen_clips_are_never_opened(tmp_path):
    clip, log = sound(tmp_path / "clip.wav", 4), tmp_path / "opened"
    pipes = {
        name: [f"echo {name}{n} >> '{log}'; cat '{clip}' |" for n in range(1000)] for name in ("deu", "eng", "tur")
    }
    corpus = [one for name, own in pipes.items() for one in clips(name, own)]
    train, test = stage_0(tmp_path, corpus, *CAPS, "--unseen", "tur")
    assert seconds(train) == {"deu": 180, "eng": 180} and seconds(test) == {"deu": 72, "eng": 72, "tur": 72}
    opened, chosen = set(log.read_text().split()), {one.source.split()[1] for one in train + test}
    assert chosen <= opened and len(opened - chosen) <= 25 + 5  # the sample, and the clip that overfills each quota


def test_folds_agree_and_unusable_clips_are_replaced(tmp_path):
    clip, silent = sound(tmp_path / "clip.wav", 4), sound(tmp_path / "silent.wav", 4, level=0)
    lone = Utterance("z-talk", "z-talk", str(sound(tmp_path / "talk.wav", 120)), "z", "yor")
    corpus = [*clips("deu", [clip, silent, tmp_path / "gone.wav"] * 300), *clips("eng", [clip] * 300), lone]
    tested = []
    for fold in range(2):
        train, test = stage_0(tmp_path / str(fold), corpus, *CAPS, "--folds", 2, "--fold", fold)
        assert seconds(train) == {"deu": 180, "eng": 180, "yor": 60}
        assert seconds(test) == {"deu": 72, "eng": 72, "yor": 60}
        tested.append({one.speaker for one in test} - {"z"})
        assert tested[fold].isdisjoint(one.speaker for one in train)
    assert len(tested[0]) == len(tested[1]) == 10 and tested[0].isdisjoint(tested[1])
    assert "silent" in (tmp_path / "0/data/skipped").read_text()

    data = tmp_path / "0/data"
    for trial in table(data / "test_10s/wav.scp"):
        assert np.array_equal(trial_audio(data / "test_10s", trial), audio_source(data)("test_10s", trial))
    with pytest.raises(TonelidError, match="no row for zz"):
        trial_audio(data / "test_10s", "zz")


def test_many_clips_within_the_caps_are_split_by_their_lengths(tmp_path):
    sources = [sound(tmp_path / f"{number}.wav", 0.3 + 0.1 * number) for number in range(20)] * 6
    train, test = stage_0(tmp_path, clips("deu", sources) + clips("eng", sources), *CAPS)
    folds = assign_folds(train + test, 4)
    assert len(folds) == 240 and {one.id for one in test} == {name for name, fold in folds.items() if fold == 0}


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_an_mp3s_quick_length_is_exact_or_withheld(tmp_path, rate):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, 2 * rate + 7)
    soundfile.write(tmp_path / "sound.mp3", noise, rate)
    soundfile.write(tmp_path / "silent.mp3", 0 * noise, rate)
    whole = (tmp_path / "sound.mp3").read_bytes()
    assert mp3_length(whole) == len(read_audio(tmp_path / "sound.mp3"))
    others = [whole[: len(whole) // 2], (tmp_path / "silent.mp3").read_bytes(), b"", b"text" * 100]
    assert [mp3_length(content) for content in others] == [0, 0, 0, 0]


def test_a_shortlist_is_the_same_however_the_clips_come(monkeypatch):
    monkeypatch.setitem(shortlist.__globals__, "_STEP_CLIPS", 3000)
    draws = random.Random(0)
    many = [Utterance(str(number), "", None, str(int(500 * draws.random() ** 4))) for number in range(25_000)]
    expected = in_turns(many)[:10_000]
    draws.shuffle(many)
    assert shortlist(iter(many), "eng", settings(max_hours="1", max_test_hours="1")) == (expected, 25_000)
    assert len({one.speaker for one in expected}) == len({one.speaker for one in many})


def test_common_voice_names_a_line_that_is_not_utf8(tmp_path):
    (tmp_path / "en").mkdir()
    (tmp_path / "en/validated.tsv").write_bytes(b"client_id\tpath\tsentence\nc\t1.mp3\tcaf\xe9\n")
    with pytest.raises(TonelidError, match=r"validated\.tsv:2: not UTF-8"):
        runpy.run_path(str(ROOT / "local/prepare_commonvoice.py"))["prepare"](tmp_path, tmp_path / "out", settings())
