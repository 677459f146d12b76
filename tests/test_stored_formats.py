"""What a release wrote keeps opening. Never regenerate an archive in stored/; add one for each new format.

Each archive holds small models of synthetic speech, clips and a data directory. `features/` holds the features and
tokens that the release extracted from the clips, and the scores that it computed from them. The back end is
deterministic given those, so it is tested tightly. The front end's last bits depend on the processor, and decide
between tokens that nearly tie, so it is tested separately.
"""

import json
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
import pytest

import tonelid
from recipe_helpers import ROOT, TONELID, call, extract_stored, identify, table
from test_encoder import tiny  # noqa: F401
from tonelid.audio.recording import read_audio
from tonelid.data.datadir import read_data_dir
from tonelid.features.extracted import Features, Tokens
from tonelid.model.cascade import climb, replayed

SPEECH_MODELS = [(1, "speech"), (1, "encoder"), (2, "trained"), (2, "enrolled")]


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    return {
        1: extract_stored(tmp_path_factory.mktemp("format-1"), "format-1", "format-1-features"),
        2: extract_stored(tmp_path_factory.mktemp("format-2"), "format-2"),
    }


def load_features(path, prefix=""):
    with np.load(path) as archive:
        arrays = {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}

    def select_group(group):
        return {name.removeprefix(group): array for name, array in arrays.items() if name.startswith(group)}

    return Features(
        **{name: array for name, array in arrays.items() if "/" not in name},
        vectors=select_group("vectors/"),
        tokens={name: Tokens(*array) for name, array in select_group("tokens/").items()},
        scout=load_features(path, "scout/") if select_group("scout/") else None,
    )


def load_clip_features(directory, name):
    paths = sorted((directory / "features" / name).glob("*.npz"))
    assert len(paths) >= 2
    return {path.stem: load_features(path) for path in paths}


def load_model(directory, name, request):
    if name != "speech":
        request.getfixturevalue("tiny")
    return tonelid.Identifier(directory / name).speech_model


def compute_cosine(first, second):
    first, second = (np.ravel(array).astype(float) for array in (first, second))
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(("version", "name"), SPEECH_MODELS)
def test_back_end_reproduces_stored_scores(releases, version, name, request):
    model = load_model(releases[version], name, request)
    expected = json.loads((releases[version] / "features/scores.json").read_text())[name]
    for clip, features in load_clip_features(releases[version], name).items():
        assert {*model.systems, *model.fusions} == expected[clip].keys()
        for system, scores in expected[clip].items():
            assert model.decide(features, system).scores == pytest.approx(scores, abs=1e-3), (clip, system)


@pytest.mark.parametrize("name", ["trained", "enrolled"])
def test_cascade_exits_at_stored_stage(releases, name, request):
    model = load_model(releases[2], name, request)
    expected = json.loads((releases[2] / "features/cascade.json").read_text())[name]
    for clip, features in load_clip_features(releases[2], name).items():
        system, exit_features = climb(model, replayed(model, features, list), tonelid.Policy())
        assert {"system": system, "language": model.decide(exit_features, system).language} == expected[clip]


@pytest.mark.parametrize(("version", "name"), SPEECH_MODELS)
def test_front_end_reproduces_stored_features(releases, version, name, request):
    model = load_model(releases[version], name, request)
    frontend = model.extractor.frontend
    for clip, expected in load_clip_features(releases[version], name).items():
        passages = frontend.sampled_passages(read_audio(releases[version] / f"{clip}.flac"))
        actual = frontend.extract(passages, model.needs())
        np.testing.assert_array_equal(actual.regions, expected.regions)
        np.testing.assert_allclose(actual.level, expected.level, atol=0.1)
        for vector_name, vector in expected.vectors.items():
            assert compute_cosine(actual.vectors[vector_name], vector) > 0.995, vector_name
        if expected.scout:
            assert compute_cosine(model.extractor.scouted(passages).pooled(), expected.scout.pooled()) > 0.995
        if model.needs():
            assert compute_cosine(actual.frames, expected.frames) > 0.98
            assert np.isclose(actual.f0, expected.f0, rtol=0.01).mean() > 0.98


@pytest.mark.parametrize(("version", "name"), SPEECH_MODELS[:3])
def test_recognizers_reproduce_stored_tokens(releases, version, name, request):
    model = load_model(releases[version], name, request)
    for expected in load_clip_features(releases[version], name).values():
        actual = model.extractor.decode(replace(expected, tokens={}), model.needs())
        assert actual.tokens.keys() == expected.tokens.keys()
        for recognizer, tokens in expected.tokens.items():
            assert SequenceMatcher(None, actual.tokens[recognizer].units.tolist(), tokens.units.tolist()).ratio() > 0.9


def test_transcript_model_reproduces_stored_scores(releases):
    identifier = tonelid.Identifier(releases[1] / "transcripts")
    expected = json.loads((releases[1] / "scores.json").read_text())["transcripts"]
    assert identifier.model.systems == list(expected)
    for system, scores_by_file in expected.items():
        for file, scores in scores_by_file.items():
            assert identifier.identify(releases[1] / file, system=system).scores == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize(("version", "name"), SPEECH_MODELS[:3])
def test_trained_model_identifies_stored_clips(releases, version, name, tiny):  # noqa: F811
    identifier = tonelid.Identifier(releases[version] / name)
    for language in ("cmn", "eng"):
        assert identifier.identify(releases[version] / f"{language}.flac").language == language


@pytest.mark.parametrize(
    ("version", "name", "languages"), [(1, "data", ["cmn", "eng"]), (2, "data/test", ["cmn", "eng", "rus"])]
)
def test_data_directory_opens(releases, version, name, languages):
    call(ROOT / "utils" / "validate_data_dir.sh", name, cwd=releases[version])
    utterances = read_data_dir(releases[version] / name)
    assert [utterance.language for utterance in utterances] == languages
    assert all(utterance.text and utterance.duration for utterance in utterances)


def test_trial_directory_opens(releases, tiny):  # noqa: F811
    records = identify("trained", "data/test_3s", cwd=releases[2])
    assert [record["file"] for record in records] == list(table(releases[2] / "data/test_3s/utt2lang"))
    assert [(record["language"], record["duration"]) for record in records] == [("cmn", 3), ("eng", 3), ("unknown", 3)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_interrupted_output_resumes(releases, suffix, tiny):  # noqa: F811
    output = releases[2] / f"interrupted.{suffix}"
    *finished, _ = output.read_text().splitlines()
    options = ["--model", "enrolled", "--output", output.name, "cmn.flac", "eng.flac", "rus.flac"]
    assert "1 of the 3 inputs" in call(TONELID, "identify", *options, cwd=releases[2]).stderr
    lines = output.read_text().splitlines()
    expected = (releases[2] / f"complete.{suffix}").read_text().splitlines()
    assert lines[: len(finished)] == finished
    assert [line[:20] for line in lines] == [line[:20] for line in expected]
