"""Using a model: what users of language-ID tools ask for or trip over, on synthetic speech."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import soundfile
import soxr
from praatio import textgrid

import tonelid as api
from recipe_helpers import TONELID, call, contents, folder_corpus, identify, results, run, table, tonelid
from test_speech_detection import NOT_SPEECH
from tonelid.audio.recording import read_audio
from tonelid.data.datadir import read_data_dir
from tonelid.model.turns import best_path


@pytest.fixture(scope="module")
def model(demo):
    return demo / "exp" / "model"


@pytest.fixture(scope="module")
def identifier(model):
    return api.Identifier(model)


@pytest.fixture(scope="module")
def clips(demo):
    found = {}
    for utterance in read_data_dir(demo / "data" / "test"):
        found.setdefault(utterance.language, []).append(demo / utterance.source)
    return found


@pytest.fixture(scope="module")
def speech(clips):
    return lambda language, seconds: np.resize(
        np.concatenate([read_audio(one) for one in clips[language]]), seconds * 16000
    )


def wav(path, samples, rate=16000, **options):
    soundfile.write(path, samples, rate, **options)
    return path


@pytest.mark.parametrize("sound", ["zeros", "faint noise", "melody"])
def test_no_speech(identifier, sound):
    assert identifier.identify(NOT_SPEECH[sound], 16000).language == "no-speech"
    assert identifier.segment(NOT_SPEECH[sound], 16000) == []


@pytest.mark.parametrize("sound", ["zeros", "ringing"])
def test_speech_after_a_long_wait(identifier, speech, sound):
    samples = np.r_[NOT_SPEECH[sound], speech("deu", 12)]
    assert identifier.identify(samples, 16000).language == "deu"
    assert identifier.identify(samples, 16000, first_seconds=5).language == "deu"
    [segment] = identifier.segment(samples, 16000)
    assert (segment.language, segment.start) == ("deu", pytest.approx(40, abs=2))


@pytest.mark.parametrize("scale", [1, 6])
def test_the_main_language_of_a_mixed_file(identifier, speech, scale):
    samples = np.r_[speech("cmn", 30 * scale), speech("eng", 90 * scale)]
    assert identifier.identify(samples, 16000).language == "eng"


def test_the_timeline_in_every_format(model, speech, tmp_path):
    path = wav(tmp_path / "a call.wav", np.r_[speech("cmn", 30), speech("eng", 90)])
    output = {
        name: tonelid("segment", "--model", model, "--format", name, path).stdout
        for name in ("table", "rttm", "segments", "textgrid")
    }
    first, second = (line.split() for line in output["rttm"].splitlines())
    assert (first[:3], first[7], second[7], len(first)) == (["SPEAKER", "a_call", "1"], "cmn", "eng", 10)
    assert float(second[3]) == pytest.approx(30, abs=2)
    assert [line.split()[1:3] for line in output["segments"].splitlines()] == [
        ["a_call", first[3]],
        ["a_call", second[3]],
    ]
    assert [line.split()[2] for line in output["table"].splitlines()] == ["language", "cmn", "eng"]
    (tmp_path / "a.TextGrid").write_text(output["textgrid"])
    assert [one.label for one in textgrid.openTextgrid(tmp_path / "a.TextGrid", False).getTier("language")] == [
        "cmn",
        "eng",
    ]


def test_a_change_must_pay_for_itself():
    scores = np.array([[0, -3], [-3, 0], [0, -3], [0, -3], [-3, 0], [-3, 0]], float)
    assert best_path(scores, 4).tolist() == [0, 0, 0, 0, 1, 1]


def test_shortlist_priors_and_least_probability(model, identifier, clips):
    [listed] = identify(model, "--languages", "en,German", clips["cmn"][0])
    assert (listed["language"], set(listed["probabilities"])) == ("unknown", {"eng", "deu", "unknown"})
    [forced] = identify(model, "--languages", "eng deu", "--closed-set", clips["cmn"][0])
    assert forced["language"] in ("eng", "deu")
    plain, leaning = (
        identifier.identify(clips["eng"][0], policy=api.Policy(priors=p)).probabilities for p in ({}, {"deu": 0.8})
    )
    # The others share 0.2 as they shared 0.8125 before.
    assert leaning["deu"] / leaning["eng"] == pytest.approx(plain["deu"] / plain["eng"] * 0.8 / (0.2 * 0.1875 / 0.8125))
    short = read_audio(clips["eng"][0])[:16000]
    assert identifier.identify(short, 16000, policy=api.Policy(min_probability=1)).language == "unknown"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--languages", "klingon"], "klingon"),
        (["--prior", "eng=0.7", "--prior", "deu=0.7"], "more than 1"),
        (["--prior", "eng"], "LANGUAGE=PROBABILITY"),
        (["--system", "ubpm", "--is", "eng"], "no probabilities"),
        (["--system", "best"], "no system best"),
    ],
)
def test_impossible_requests_are_named(model, clips, options, named):
    assert named in tonelid("identify", "--model", model, *options, clips["eng"][0], ok=False).stderr


def test_which_of_these_files_are_russian(model, clips):
    answers = identify(model, "--is", "Russian", clips["rus"][0], clips["eng"][0], clips["swe"][0])
    assert [(one["answer"], one["probability"] > 0.5) for one in answers] == [
        ("yes", True),
        ("no", False),
        ("no", False),
    ]


def test_the_same_clip_in_any_form(model, speech, tmp_path):
    samples = speech("deu", 10)
    at = {rate: soxr.resample(samples, 16000, rate) for rate in (8000, 44100, 48000)}
    holed = np.where(np.arange(len(samples)) % 5000, samples, np.nan)
    wav(tmp_path / "narrow.sph", at[8000], 8000, format="NIST", subtype="ULAW")
    wav(tmp_path / "stereo.flac", np.c_[at[44100], at[44100]], 44100)
    wav(tmp_path / "low.mp3", samples, compression_level=0.85, bitrate_mode="CONSTANT")
    wav(tmp_path / "voice.opus", at[48000], 48000, format="OGG", subtype="OPUS")
    wav(tmp_path / "quiet.wav", samples / 32)
    wav(tmp_path / "8 bit.wav", samples / abs(samples).max(), subtype="PCM_U8")
    wav(tmp_path / "offset.wav", samples + 0.3, subtype="FLOAT")
    wav(tmp_path / "clipped.wav", (2.5 * samples / abs(samples).max()).clip(-1, 1))
    wav(tmp_path / "nan.wav", holed, subtype="FLOAT")
    wav(tmp_path / "six channels.wav", np.c_[samples, np.zeros((len(samples), 5))])
    wav(tmp_path / "zeros inside.wav", np.r_[samples[:70000], np.zeros(16000), samples[70000:]])
    with av.open(tmp_path / "phone.m4a", "w") as container:
        stream, frame = (
            container.add_stream("aac", 16000, layout="mono"),
            av.AudioFrame.from_ndarray(samples[None], "fltp", "mono"),
        )
        frame.sample_rate = 16000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    answers = identify(model, tmp_path)
    assert len(answers) == 12
    assert {one["file"]: one["language"] for one in answers} == dict.fromkeys((one["file"] for one in answers), "deu")


def test_less_speech_and_a_strange_accent_lower_the_confidence(identifier, speech, clips):
    def doubt(samples):
        return 1 - max(identifier.identify(samples, 16000).probabilities.values())

    second, ten = (np.mean([doubt(speech(language, length)) for language in identifier.targets]) for length in (1, 10))
    assert second > 3 * ten
    # English and German by turns, a few syllables each, are like neither as training heard them.
    blended = np.stack([speech(language, 10).reshape(20, -1) for language in ("eng", "deu")], axis=1).ravel()
    assert doubt(blended) > 3 * ten


def test_a_header_only_file_is_named_and_the_rest_are_done(model, clips, tmp_path):
    empty = wav(tmp_path / "empty.wav", np.zeros(0))
    good, bad, other = identify(model, clips["eng"][0], empty, clips["vie"][0], ok=False)
    assert (good["language"], other["language"], "language" in bad) == ("eng", "vie", False)
    assert "empty.wav" in bad["error"]
    assert (good["name"], good["iso639_1"], sum(good["probabilities"].values())) == ("English", "en", pytest.approx(1))


def test_each_channel_of_a_call(model, speech, tmp_path):
    call = wav(tmp_path / "call.wav", np.c_[speech("eng", 8), speech("vie", 8)])
    assert [(one["channel"], one["language"]) for one in identify(model, "--channel", "each", call)] == [
        (0, "eng"),
        (1, "vie"),
    ]
    with call.open("rb") as file:
        assert identify(model, "--channel", "1", "-", stdin=file)[0]["language"] == "vie"


def test_an_open_stream_is_answered_after_its_first_speech(model, speech):
    whole = io.BytesIO()
    soundfile.write(whole, soxr.resample(speech("vie", 60), 16000, 8000), 8000, format="WAV")
    command = [TONELID, "identify", "--model", model, "--format", "jsonl", "--first-seconds", "4", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(whole.getvalue()[: 6 * 16000])
        process.stdin.flush()
        assert process.wait(60) == 0
        assert json.loads(process.stdout.read())["language"] == "vie"


def test_checking_the_published_figure_file_by_file(demo, model, identifier):
    truth = table(demo / "data/test/utt2lang")
    answers = identify(model, demo / "data/test")
    right = [
        one["language"] == (truth[one["file"]] if truth[one["file"]] in identifier.targets else "unknown")
        for one in answers
    ]
    assert (np.mean(right), len(right)) == pytest.approx(results(demo)["fused", "test", "accuracy"], abs=1e-6)


def test_file_names_stay_text_in_a_spreadsheet(model, clips, tmp_path):
    shutil.copy(clips["eng"][0], tmp_path / "=cmd|a\tb.flac")
    output = tonelid("identify", "--model", model, "--format", "tsv", "=cmd|a\tb.flac", cwd=tmp_path).stdout
    [row] = csv.DictReader(io.StringIO(output), delimiter="\t")
    assert (row["file"], row["language"], row["language_1"]) == ("'=cmd|a\\tb.flac", "eng", "eng")


def test_threads_get_the_answers_that_one_does(model, identifier, clips):
    files = [file for own in clips.values() for file in own[:3]]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(api.Identifier(model).identify, files)) == list(map(identifier.identify, files))


def test_an_explanation_adds_up(model, identifier, speech, tmp_path):
    path = wav(tmp_path / "late.wav", np.r_[np.zeros(5 * 16000), speech("eng", 6)])
    found = identifier.explain(path, policy=api.Policy(languages=identifier.model.task.languages))
    probabilities = found.decision.probabilities
    assert found.best == "eng"
    assert sum(found.streams.values()) == pytest.approx(np.log(probabilities["eng"] / probabilities[found.rival]))
    assert len(found.ngrams) == 10
    assert all(4.8 < one.start < one.end <= 11 for one in found.ngrams)
    assert "Why eng rather than" in tonelid("explain", "--model", model, path).stdout


def test_adding_a_language_and_keeping_only_some(model, clips, tmp_path):
    run(tmp_path / "more", "--targets", "spa tam", "--demo-minutes", "2", "--stop-stage", "0")
    train, test = (
        [one.source for one in read_data_dir(tmp_path / "more/data" / name) if one.language == "spa"]
        for name in ("train", "test")
    )
    (tmp_path / "spanish").mkdir()
    (tmp_path / "spanish" / "broken.wav").touch()
    for file in train:
        shutil.copy(file, tmp_path / "spanish")
    before, enroll = (
        contents(model),
        ("enroll", "--model", model, "--language", "spa", "--output", tmp_path / "new", tmp_path / "spanish"),
    )
    assert "broken.wav" in tonelid(*enroll).stderr
    assert "exists already" in tonelid(*enroll, ok=False).stderr
    assert contents(model) == before
    files = [*test, clips["eng"][0], clips["cmn"][0], clips["rus"][0]]
    for system in ("fused", "gate-ubpm-wb"):
        answers = [one["language"] for one in identify(tmp_path / "new", "--system", system, "--closed-set", *files)]
        assert answers.count("spa") >= len(test) - (system != "fused")
    assert [one["language"] for one in identify(tmp_path / "new", *files[-3:])] == ["eng", "cmn", "unknown"]
    tonelid("keep", "--model", tmp_path / "new", "--languages", "rus eng", "--output", tmp_path / "few")
    assert [one["language"] for one in identify(tmp_path / "few", *files[-3:])] == ["eng", "unknown", "rus"]


def test_a_damaged_or_newer_model_is_refused_by_name(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model")
    arpa = next(copy.rglob("*.arpa"))
    arpa.write_text(arpa.read_text().replace("-1.", "-2."))
    with pytest.raises(api.TonelidError, match=arpa.name):
        api.Identifier(copy)
    manifest = json.loads((model / "model.json").read_text())
    for change, message in (({"format": 99}, "format 99"), ({"targets": []}, "model.json is damaged")):
        (copy / "model.json").write_text(json.dumps(manifest | change))
        with pytest.raises(api.TonelidError, match=message):
            api.Identifier(copy)


def test_stray_words_do_not_outvote_the_main_speech(identifier, speech):
    stray = np.r_[speech("eng", 1), np.zeros(29 * 16000)]
    assert identifier.identify(np.r_[speech("cmn", 60), np.tile(stray, 14)], 16000).language == "cmn"


@pytest.mark.parametrize("turn", [15, 30, 60])
def test_regular_turns_show_as_doubt(identifier, speech, turn):
    english, german = speech("eng", turn), speech("deu", turn)
    samples = np.r_[np.tile(np.r_[english, german], 360 // turn), english]
    probabilities = identifier.identify(samples, 16000).probabilities
    assert min(probabilities["eng"], probabilities["deu"]) > 0.05
    assert max(probabilities.values()) < 0.7


def test_a_damaged_file_is_answered_and_trained_on_with_a_warning(demo, model, speech, tmp_path):
    corpus = folder_corpus(demo, tmp_path / "corpus", {"eng": "eng", "deu": "deu"})
    path = wav(corpus / "deu" / "cut.flac", speech("deu", 20))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    [answer] = identify(model, path)
    assert (answer["language"], float(answer["warning"].split()[4])) == ("deu", pytest.approx(10, abs=2))
    run(tmp_path / "work", "--corpus", "folder", "--corpus-dir", corpus, "--stop-stage", "0")
    assert "cut.flac" in (tmp_path / "work/data/damaged").read_text()
    assert "cut.flac" in "".join((tmp_path / "work/data" / name / "wav.scp").read_text() for name in ("train", "test"))


def test_a_synthetic_model_says_so(model, clips):
    assert "synthetic" in tonelid("identify", "--model", model, clips["eng"][0]).stderr


def test_languages_go_by_any_of_their_names(identifier, clips, tmp_path):
    policy = api.Policy(languages=["en-US", "ger", "chinese"])
    assert set(identifier.identify(clips["eng"][0], policy=policy).probabilities) == {"eng", "deu", "cmn", "unknown"}
    for name in ("de", "German", "ger"):
        assert api.enroll(identifier, name, clips["deu"][:1], tmp_path / name) == "deu"
        assert api.Identifier(tmp_path / name).targets == identifier.targets


def test_lists_of_integers_and_no_speech_are_safe(identifier, speech):
    assert identifier.identify((speech("deu", 6) * 32767).astype(np.int16).tolist(), 16000).language == "deu"
    assert identifier.identify(np.zeros(16000), 16000).probabilities == {}


def test_a_timeline_has_no_slivers_and_its_textgrid_ends_with_the_audio(model, speech, tmp_path):
    turns = [np.r_[speech(("eng", "cmn")[turn % 2], 9)[turn * 160 :], np.zeros(48000)] for turn in range(12)]
    path = wav(tmp_path / "a.wav", np.concatenate(turns))
    (tmp_path / "a.TextGrid").write_text(tonelid("segment", "--model", model, "--format", "textgrid", path).stdout)
    grid = textgrid.openTextgrid(tmp_path / "a.TextGrid", False)
    assert grid.maxTimestamp == pytest.approx(soundfile.info(path).duration)
    assert min(one.end - one.start for one in grid.getTier("language")) > 0.2


@pytest.mark.parametrize("command", [["segment", "--format", "rttm"], ["prosody"], ["explain"], ["identify"]])
def test_odd_file_names_and_a_closed_output_give_no_traceback(model, clips, tmp_path, command):
    path = shutil.copy(clips["eng"][0], tmp_path / os.fsdecode(b"caf\xe9.flac"))
    assert tonelid(*command, "--model", model, path, cwd=tmp_path).stdout
    call("bash", "-c", '"$@" >&-', "-", TONELID, *command, "--model", model, path, cwd=tmp_path)


def test_the_commands_need_nothing_that_windows_lacks(model, clips):
    program = (
        "import os, sys; del os.pread, os.fork; sys.modules['fcntl'] = None\nfrom tonelid.cli.main import main; main()"
    )
    output = call(sys.executable, "-c", program, "identify", "--model", model, "--nj", "2", *clips["eng"][:3]).stdout
    assert output.count("eng (English)") == 3
