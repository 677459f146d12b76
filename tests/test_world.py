"""The ready model, as a newcomer meets it, and the recipe that builds one."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile

import tonelid as api
from recipe_helpers import CORPORA, ROOT, folder_corpus, results, run, tonelid
from test_encoder import TINY, tiny  # noqa: F401
from test_speech_detection import NOT_SPEECH
from tonelid.audio.recording import read_audio
from tonelid.audio.telephone import through_telephone
from tonelid.features.whisper.network import Network
from tonelid.model.storage import find_model

real = pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the real corpora")


@pytest.fixture(scope="module")
def world():
    try:
        return api.Identifier()
    except api.TonelidError:
        if os.environ.get("CI"):
            raise
        pytest.skip("Whisper-small cannot be downloaded")


def clips(locale):
    """These trained the ready model, so they test its commands and say nothing of its accuracy."""
    return sorted((CORPORA / "fleurs" / locale).glob("*.ogg"))


def test_it_is_small_and_lists_its_languages_with_no_download(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    rows = {
        row["language"]: row for row in map(json.loads, tonelid("languages", "--format", "jsonl").stdout.splitlines())
    }
    assert len(rows) >= 110
    assert [rows[label]["iso639_1"] for label in ("cmn", "nob", "fil", "swa", "ara")] == ["zh", "no", "tl", "sw", "ar"]
    assert all(row["name"] != label and row["minutes"] > 0.5 and 0 <= row["recall"] <= 1 for label, row in rows.items())
    assert sum(path.stat().st_size for path in find_model("world").rglob("*")) < 10e6


def test_a_directory_named_world_wins(demo, tmp_path):
    shutil.copytree(demo / "exp/model", tmp_path / "world")
    assert len(tonelid("languages", "--format", "tsv", cwd=tmp_path).stdout.splitlines()) == 7


@pytest.mark.parametrize("sound", NOT_SPEECH)
def test_other_sounds_are_no_speech(world, sound):
    assert world.identify(NOT_SPEECH[sound][:160_000], 16000).language == "no-speech"


@real
def test_every_command_works_without_a_model(world, tmp_path):
    german, korean = clips("de_de"), clips("ko_kr")
    assert "deu (German)" in tonelid("identify", german[0]).stdout
    assert "Why deu rather than" in tonelid("explain", german[0]).stdout
    soundfile.write(tmp_path / "two.wav", np.concatenate([read_audio(one) for one in german[:2] + korean[:2]]), 16000)
    assert {one.language for one in world.segment(tmp_path / "two.wav")} == {"deu", "kor"}
    mixed = world.identify(tmp_path / "two.wav")
    assert (set(mixed.shares), world.explain(tmp_path / "two.wav").best) == ({"deu", "kor"}, mixed.language)
    assert world.identify(korean[0], policy=api.Policy(languages=["en", "de"])).language == "unknown"
    tonelid("keep", "--languages", "German en", "--output", tmp_path / "two")
    assert [api.Identifier(tmp_path / "two").identify(one[0]).language for one in (german, korean)] == [
        "deu",
        "unknown",
    ]
    for name, files in (("de", german), ("Korean", korean)):
        (tmp_path / "data" / name).mkdir(parents=True)
        for file in files[:2]:
            shutil.copy(file, tmp_path / "data" / name)
    tonelid("evaluate", "--output", tmp_path / "report" / "exp", tmp_path / "data")
    assert results(tmp_path / "report")["fused", "test", "accuracy"] == (1, 4)


def read_locale(locale, seconds):
    return np.concatenate([read_audio(path) for path in clips(locale)[:3]])[: seconds * 16000]


@real
@pytest.mark.parametrize("languages", ["en es", ""])
@pytest.mark.parametrize("pause_seconds", [0, 0.9])
def test_until_is_not_decided_by_a_foreign_opening_word(world, languages, pause_seconds):
    word = read_audio(min((CORPORA / "calls/eng/speaker00").iterdir()))[:12800]
    call = np.r_[word, np.zeros(int(pause_seconds * 16000)), read_locale("es_419", 20)]
    call = through_telephone(call.astype(np.float32), None)
    decision = world.identify(call, 16000, policy=api.Policy(languages=languages), until=0.95)
    assert decision.language == "spa"
    assert decision.probabilities["spa"] >= 0.95
    assert decision.duration < 20


@real
def test_film_dialogue_is_taken_from_center_channel(world, tmp_path):
    kinds = ("helicopter", "chainsaw", "rain", "sea-waves")
    effects = [np.resize(read_audio(min((CORPORA / "sounds" / kind).iterdir())), 192_000) for kind in kinds]
    front_left, front_right, back_left, back_right, dialogue = (
        0.7 * samples / abs(samples).max() for samples in (*effects, read_locale("fr_fr", 12))
    )
    samples = np.c_[front_left, front_right, dialogue, 0 * dialogue, back_left, back_right]
    soundfile.write(tmp_path / "film.flac", samples, 16000)  # six channels of FLAC are 5.1
    assert world.identify(tmp_path / "film.flac").language == "fra"


@real
def test_dual_language_channels_are_both_reported(world):
    german = read_locale("de_de", 20)
    assert world.identify(np.c_[german[:160_000], read_locale("fr_fr", 10)], 16000).shares.keys() == {"deu", "fra"}
    assert world.identify(german.reshape(2, -1), 16000).warning is None


@pytest.fixture
def runs(monkeypatch):
    """The input of each run of one of the networks, as its width and a digest."""
    seen, original = [], Network.run

    def run(network, frames):
        seen.append((id(network), frames.shape[1], hash(frames.tobytes())))
        return original(network, frames)

    monkeypatch.setattr(Network, "run", run)
    return seen


@real
def test_effort_follows_doubt_and_nothing_is_computed_twice(world, runs):
    clip, small = read_audio(clips("de_de")[0])[:128_000], 768
    assert world.identify(clip, 16000).language == "deu"
    assert small not in {width for _, width, _ in runs}
    whole = world.identify(clip, 16000, policy=api.Policy(stop_probability=1))
    full_hearing, runs[:] = set(runs), []
    assert small in {width for _, width, _ in full_hearing}
    assert world.identify(clip, 16000, policy=api.Policy(stop_probability=1 - 1e-15)) == whole  # every step is tried
    assert sorted(runs) == sorted(full_hearing)


@real
def test_a_long_timeline_leaves_most_pieces_to_the_scout(world, runs):
    spans = world.segment(np.tile(np.concatenate([read_audio(one) for one in clips("de_de")[:2]]), 8), 16000)
    widths = [width for _, width, _ in runs]
    assert {span.language for span in spans} == {"deu"}
    assert widths.count(768) < widths.count(384)


def test_a_language_that_no_tool_knows_is_one_command_away(world, demo, tmp_path):
    files = sorted((folder_corpus(demo, tmp_path, {"swe": "robot"}, clips=12) / "robot").iterdir())
    api.enroll(world, "robot", files[:9], tmp_path / "more")
    assert [api.Identifier(tmp_path / "more").identify(file).language for file in files[9:]] == ["robot"] * 3


def test_the_recipe_builds_one_and_the_shared_corpus_moves_no_mean(tiny, demo, tmp_path):  # noqa: F811
    folder_corpus(demo, tmp_path / "from/fleurs", {"eng": "en_us", "cmn": "cmn_hans_cn", "deu": "de_de"}, clips=8)
    wild = folder_corpus(demo, tmp_path / "from/voxlingua107", {"vie": "en", "rus": "de", "swe": "sv"}, clips=4)
    for number, clip in enumerate(sorted(wild.glob("*/*"))):  # mislabelled on purpose
        clip.rename(clip.with_name(f"video{number:06}__U__S0---1-2.flac"))
    options = ["--config", ROOT / "conf/world.conf", "--corpus-dir", tmp_path / "from", "--encoder", TINY]
    options += ["--scout", TINY, "--large-encoder", TINY, "--corpus-weights", "fleurs:1 voxlingua107:1"]
    assert "tonelid languages" in run(tmp_path / "work", *options).stdout
    model = api.Identifier(tmp_path / "work/exp/model")
    assert model.targets == ("cmn", "deu", "eng")
    assert model.identify(tmp_path / "from/fleurs/de_de/clip 0.flac").language == "deu"
    amounts = model.speech_model.streams["wccn"].amounts
    assert all(0.5 < amount < 1 for amount in amounts.values())  # one corpus each

    whole, files = api.Policy(stop_probability=1), sorted((tmp_path / "from/fleurs/de_de").iterdir())
    assert "large token" in model.explain(files[0], policy=whole).streams
    api.keep_languages(model, ["cmn", "eng"], tmp_path / "two")
    new = sorted((folder_corpus(demo, tmp_path, {"swe": "robot"}, clips=8) / "robot").iterdir())
    api.enroll(api.Identifier(tmp_path / "two"), "robot", new[1:], tmp_path / "more")
    more = api.Identifier(tmp_path / "more")
    for policy in (api.Policy(), whole):
        assert max(more.targets, key=more.identify(new[0], policy=policy).scores.get) == "robot"
