"""The encoder, with Whisper's smallest checkpoint."""

import os
import shutil
from unittest.mock import Mock
from zipfile import ZipFile

import numpy as np
import onnxruntime
import pytest

from recipe_helpers import folder_corpus, identify, results, run, table, tonelid
from tonelid import Identifier, Policy
from tonelid.arrays import load_fields
from tonelid.audio.recording import read_audio
from tonelid.data.utterance_audio import audio_source
from tonelid.errors import TonelidError
from tonelid.experiment.answers import read_scores
from tonelid.experiment.feature_cache import load_features
from tonelid.experiment.work import Work
from tonelid.features.passages import Speech
from tonelid.features.spectrum import power_spectrum
from tonelid.features.whisper import graph as whisper_graph
from tonelid.features.whisper.checkpoint import find_checkpoint
from tonelid.features.whisper.download import fetch_checkpoint
from tonelid.features.whisper.network import Network
from tonelid.features.whisper.whisper_encoder import WhisperEncoder, log_mel
from tonelid.phonetics.espeak import Speaker, synthesise

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def tiny():
    try:
        return fetch_checkpoint(TINY, None)[0]
    except TonelidError:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"{TINY} cannot be downloaded")


def test_the_graph_gives_what_the_reference_does(tiny):
    transformers = pytest.importorskip("transformers", reason="install tests/requirements-whisper.txt")
    speech = synthesise(
        "The north wind and the sun were arguing about who was the stronger.", "eng", Speaker("m1", 50, 50, 160)
    )
    samples = np.resize(read_audio(speech.samples, speech.rate), 30 * 16000)  # the reference takes only 30 s
    features = transformers.WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt").input_features
    reference = transformers.WhisperModel.from_pretrained(tiny).encoder(features, output_hidden_states=True)
    expected = reference.hidden_states[3][0].detach().numpy()
    expected = (expected - expected.mean(axis=1, keepdims=True)) / expected.std(axis=1, keepdims=True)

    mel, checkpoint = log_mel(power_spectrum(samples), 80), find_checkpoint(TINY, 3)
    np.testing.assert_allclose(mel.T, features[0], atol=2e-3)
    for device in ("cuda", "cpu"):  # float32, which any processor runs, and int8
        front, back = (Network(graph, "cpu") for graph in checkpoint.graphs(device))
        layer = back.run(front.run(mel)[0])[-1]
        assert (layer * expected).mean() > 0.98  # the cosine, of unit-variance frames
        assert device == "cpu" or np.abs(layer - expected).max() < 0.02

    full = transformers.WhisperForConditionalGeneration.from_pretrained(tiny)
    start = full.config.decoder_start_token_id
    logits = full(features, decoder_input_ids=features.new_tensor([[start]]).long()).logits[0, 0].detach().numpy()
    front, back, decoder = (Network(graph, "cpu") for graph in find_checkpoint(TINY, 0, decoder=True).graphs("cuda"))
    np.testing.assert_allclose(decoder.run(back.run(front.run(mel)[0])[-1])[0], logits[start + 1 :][:99], atol=0.05)


def test_any_length_is_encoded_at_any_level(tiny):
    encoder = WhisperEncoder(find_checkpoint(str(tiny), 0))  # a folder has no probe, which would drop this noise
    power = np.random.default_rng(0).exponential(size=(3300, 201)).astype(np.float32)
    windows = list(encoder.encode(Speech(np.array([[0, 3300]]), np.zeros(0), power)))
    assert (sum(len(one.steps) for one in windows), {one.deeper()["embedding"].shape for one in windows}) == (
        3300,
        {(1152,)},
    )
    np.testing.assert_allclose(encoder.middle_frames(power[:30] / 1024), encoder.middle_frames(power[:30]), atol=1e-4)


def test_a_folder_serves_and_a_changed_one_is_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = shutil.copytree(tiny, tmp_path / "whisper")
    checkpoint = find_checkpoint(str(folder), 1)
    assert checkpoint.graphs("cpu")[0].parent == tmp_path / "tonelid"
    with (folder / "model.safetensors").open("ab") as file:
        file.write(b" ")
    with pytest.raises(TonelidError, match="not the one"):
        checkpoint.graphs("cuda")
    with pytest.raises(TonelidError, match="only 4 layers"):
        find_checkpoint(TINY, 5)


def test_weights_lie_outside_the_graph_and_a_failed_conversion_leaves_nothing(tiny, tmp_path, monkeypatch):
    checkpoint = find_checkpoint(str(tiny), 1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(whisper_graph.Graph, "block", Mock(side_effect=KeyboardInterrupt))
        checkpoint.graphs("cuda")
    assert not list(tmp_path.glob("*/*"))
    [graph] = checkpoint.graphs("cuda")
    assert graph.stat().st_size < graph.with_suffix(".weights").stat().st_size / 1000  # protobuf stops at 2 GB


def test_cuda_that_is_listed_but_does_not_load_is_refused(tiny, monkeypatch):
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda graph, *_, **__: session(graph, providers=["CPUExecutionProvider"])
    )
    with pytest.raises(TonelidError, match="cuDNN"):
        Network(find_checkpoint(TINY, 1).graphs("cpu")[0], "cuda")


def test_arrays_written_under_an_old_numpy_load(tmp_path):
    with ZipFile(tmp_path / "old.npz", "w") as archive:
        for name, value in {"allow_pickle": False, "width": 3}.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, value)
    assert load_fields(tmp_path / "old.npz") == {"width": 3}


def test_the_recipe_with_an_encoder_and_no_non_targets(tiny, demo, tmp_path, monkeypatch):
    labels = {name: name for name in ("cmn", "vie", "eng", "deu", "rus")}
    corpus, work = folder_corpus(demo, tmp_path / "corpus", labels), tmp_path / "work"
    options = ["--corpus", "folder", "--corpus-dir", corpus, "--encoder", TINY, "--recognisers", "eng"]
    options += ["--scout", TINY]
    run(work, *options, "--discountings", "wb", "--hmm-iterations", "3", "--trial-seconds", "3 16")
    figures = results(work)
    assert figures["fused", "test_3s", "accuracy"][0] > 0.8
    assert figures["embedding", "test_3s", "closed_accuracy"][0] > 0.8
    features = load_features(Work(work), "train-00000", frames=True)
    openings = np.array([one.frames[:100] for one in features if len(one.frames) >= 100], dtype=float)
    assert openings.mean(axis=0).var(axis=0).mean() < 0.3 * openings.var(), "the frames mostly tell their position"
    assert "Left-out languages" in (work / "exp" / "RESULTS").read_text()

    files = table(work / "data" / "test" / "wav.scp")
    answers = identify(work / "exp" / "model", *files.values())
    assert [one["language"] for one in answers] == list(table(work / "exp/scores/fused/test.decisions").values())
    languages, sources = (table(demo / "data" / "test" / name) for name in ("utt2lang", "wav.scp"))
    never_met = identify(work / "exp" / "model", *(sources[name] for name in sources if languages[name] == "swe"))
    assert np.mean([one["language"] == "unknown" for one in never_met]) >= 0.5
    _check_stopping_once_sure(work)

    for name, value in (
        ("HF_HUB_OFFLINE", "1"),
        ("HF_HOME", tmp_path / "empty"),
        ("XDG_CACHE_HOME", tmp_path / "empty"),
    ):
        monkeypatch.setenv(name, str(value))
    assert "--encoder none" in run(work, "--stage", "1", ok=False).stderr
    assert (
        "cannot be downloaded" in tonelid("identify", "--model", work / "exp/model", *files.values(), ok=False).stderr
    )


def _check_stopping_once_sure(work):
    run(work, "--stage", "6", "--stop-stage", "7", "--cascade-loss", "1")  # else so few trials allow no stopping
    model, trials = work / "exp" / "model", work / "data" / "test_16s"
    given = []
    for system, options in (("fused", []), ("fused-whole", ["--whole"])):
        stored = read_scores(work / "exp" / "scores" / system / "test_16s")
        samples = {trial: audio_source(work / "data")("test_16s", trial) for trial in stored}
        identifier, policy = Identifier(model), Policy(stop_probability=1) if options else Policy()
        for trial, scores in stored.items():
            fresh = identifier.identify(samples[trial], 16000, policy=policy).scores
            assert {language: fresh[language] for language in scores} == pytest.approx(scores, rel=1e-5)
        given.append(stored)
        answers = identify(model, *options, trials)
        assert [one["language"] for one in answers] == list(table(trials / "utt2lang").values())
    assert given[0] != given[1]

    languages = table(trials / "utt2lang")
    opening, rest = (next(samples[one] for one in samples if languages[one] == name) for name in ("cmn", "deu"))
    assert identifier.identify(np.r_[opening[:320_000], rest, rest, rest], 16000).language == "deu"
