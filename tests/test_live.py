"""Audio that is still coming, and files in more than one language."""

import json
import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from recipe_helpers import TONELID, identify, table, tonelid
from tonelid import Identifier
from tonelid.audio.recording import read_audio


@pytest.fixture(scope="module")
def model(demo):
    return demo / "exp/model"


@pytest.fixture(scope="module")
def speech(demo):
    sources, languages = (table(demo / "data/test" / name) for name in ("wav.scp", "utt2lang"))
    return {
        label: np.concatenate([read_audio(sources[one]) for one in sources if languages[one] == label])[: 25 * 16000]
        for label in ("cmn", "deu")
    }


def pcm(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def started(*words):
    words = [TONELID, *words, "--raw", "s16le", "--rate", "16000", "--format", "jsonl", "-"]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


@pytest.mark.parametrize(("codec", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW"), ("s16le", "PCM_16")])
def test_raw_audio_is_answered_as_the_same_wav_is(model, speech, tmp_path, codec, subtype):
    both = soxr.resample(np.column_stack([one[:96000] for one in speech.values()]), 16000, 8000)
    soundfile.write(tmp_path / "call.wav", both, 8000, subtype)
    soundfile.write(tmp_path / "call.raw", both, 8000, subtype, format="RAW")
    raw = identify(model, "--channel", "each", "--raw", codec, "--channels", 2, tmp_path / "call.raw")
    wav = identify(model, "--channel", "each", tmp_path / "call.wav")
    assert len(raw) == 2
    assert [one["probabilities"] for one in raw] == [pytest.approx(one["probabilities"], abs=1e-3) for one in wav]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--rate", 8000], "need --raw"), (["--until", 95], "at most 1"), (["--opinions"], "needs --until")],
)
def test_options_that_make_no_sense_are_named(model, options, cause):
    assert cause in tonelid("identify", "--model", model, *options, "call.wav", ok=False).stderr


def test_until_answers_while_the_pipe_is_open(model, speech):
    with started("identify", "--model", model, "--until", "0.9", "--closed-set", "--opinions") as process:
        with pytest.raises(BrokenPipeError):  # it stops reading
            for _ in range(100):
                process.stdin.write(pcm(speech["deu"]))
        *opinions, answer = map(json.loads, process.stdout)
    assert answer["language"] == "deu" and answer["probabilities"]["deu"] >= 0.9 and "opinion" not in answer
    assert opinions and all(one["opinion"] for one in opinions)
    assert opinions[-1]["probabilities"] == answer["probabilities"]
    assert 2 <= answer["speech_seconds"] < 9


def test_a_span_is_printed_while_the_pipe_is_open(model, speech):
    with started("segment", "--model", model, "--closed-set") as process:
        process.stdin.write(pcm(np.r_[speech["deu"][:160_000], np.zeros(64_000)]))
        first = json.loads(process.stdout.readline())
        process.stdin.write(pcm(speech["cmn"][:160_000]))
        process.stdin.close()
        assert (first["language"], json.loads(process.stdout.readlines()[-1])["language"]) == ("deu", "cmn")


def test_first_seconds_ends_a_listener(model, speech):
    listener = Identifier(model).listener(first_seconds=4)
    listener.feed(speech["deu"])
    assert listener.done and 4 <= listener.result().speech_seconds < 4.6


def test_speech_is_encoded_once_and_memory_stays_flat(model, speech, monkeypatch):
    identifier, encoded, held = Identifier(model), [], []
    extractor, extract = identifier.speech_model.extractor, identifier.speech_model.extractor.extract

    def counting(*arguments, **options):
        features = extract(*arguments, **options)
        encoded.append(features.seconds)
        return features

    monkeypatch.setattr(type(extractor), "extract", staticmethod(counting))
    listener = identifier.listener(system="embedding")
    tracemalloc.start()
    try:
        for _ in range(16):
            listener.feed(speech["deu"])
            listener.result()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sum(encoded) == pytest.approx(listener.result().speech_seconds)
    assert max(held[11:]) < 1.25 * max(held[5:11])  # the open window comes and goes


def test_a_mixed_file_gives_shares_and_contains_both(model, speech, tmp_path):
    soundfile.write(file := tmp_path / "mixed.wav", np.r_[speech["deu"], speech["deu"], speech["cmn"]], 16000)
    [answer] = identify(model, file)
    assert list(answer["shares"]) == ["deu", "cmn"] and 0.2 < answer["shares"]["cmn"] < 0.45
    asked = [("--is", "cmn"), ("--contains", "cmn"), ("--contains", "vie")]
    assert [identify(model, *question, file)[0]["answer"] for question in asked] == ["no", "yes", "no"]
    assert {one.language for one in Identifier(model).segment(file, shortest_turn=30)} == {"deu"}
