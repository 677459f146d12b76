"""Corrected timelines go back in, a model takes more speech, and a run uses and checks all of its data."""

import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from pympi.Elan import Eaf

from recipe_helpers import contents, folder_corpus, identify, results, run, table, tonelid
from tonelid.arrays import load_arrays
from tonelid.data.annotations.language_turns import LanguageTurns
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.data.folds import assign_folds
from tonelid.data.languages import read_language_table
from tonelid.errors import TonelidError
from tonelid.ngram.arpa import write_arpa
from tonelid.ngram.bank import ArpaBank
from tonelid.ngram.building import build_models
from tonelid.ngram.mixing import mix_arpa
from tonelid.ngram.scoring import TokenText

SMALL = ("--encoder", "none", "--streams", "embedding", "--nj", "1")
LANGUAGES = ("cmn", "deu", "eng")
TYPED = {"cmn": ("Mandarin", "zh", "CMN"), "deu": (" german ", "de", "ger"), "eng": ("English", "EN ", "eng")}


def write_textgrid(path, tiers):
    grid = textgrid.Textgrid()
    end = max(end for spans in tiers.values() for _, end, _ in spans)
    for name, spans in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, spans, 0, end))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def annotate(path, spans):
    if path.suffix == ".TextGrid":
        write_textgrid(path, {"words": [(0, 1, "French")], "Language": spans})
    elif path.suffix == ".eaf":
        document = Eaf()
        document.add_tier("language")
        for start, end, label in spans:
            document.add_annotation("language", round(1000 * start), round(1000 * end), label)
        document.to_file(str(path))
    else:
        lines = (f"SPEAKER x 1 {a:.3f} {b - a:.3f} <NA> <NA> {label} <NA> <NA>\n" for a, b, label in spans)
        path.write_text("".join(lines))


def marked(audio, *labels):
    turns = LanguageTurns(labels, read_language_table("conf/languages.tsv")).beside(audio)
    return turns and [turn.language for turn in turns]


def minutes(model):
    return {name: own["minutes"] for name, own in json.loads((model / "model.json").read_text())["training"].items()}


@pytest.fixture(scope="module")
def clips(demo, tmp_path_factory):
    folder = folder_corpus(demo, tmp_path_factory.mktemp("clips"), {one: one for one in LANGUAGES}, clips=24)
    return {one: sorted((folder / one).iterdir()) for one in LANGUAGES}


@pytest.fixture(scope="module")
def mixed(clips, tmp_path_factory):
    """A flat folder of recordings, each in all three languages and ending with speech marked unknown."""
    folder = tmp_path_factory.mktemp("mixed")
    for number in range(12):
        parts, spans, now = [], [], 0.0
        for language, label in [*((one, TYPED[one][number // 4]) for one in LANGUAGES), ("eng", "Unknown")]:
            samples, rate = soundfile.read(clips[language][number])
            parts.append(samples[: 4 * rate])
            spans.append((now, now := round(now + len(parts[-1]) / rate, 3), label))
        soundfile.write(folder / f"talk {number}.wav", np.concatenate(parts), rate)
        annotate(folder / f"talk {number}{('.TextGrid', '.eaf', '.rttm')[number % 3]}", spans)
    return folder


@pytest.fixture(scope="module")
def trained(mixed, tmp_path_factory):
    """With every stream."""
    work = tmp_path_factory.mktemp("trained")
    options = ("--encoder", "none", "--recognisers", "eng", "--hmm-iterations", "2", "--discountings", "wb")
    printed = run(work, "--corpus", "folder", "--corpus-dir", mixed, "--inner-folds", "2", "--nj", "1", *options).stdout
    return work, printed


@pytest.mark.parametrize("suffix", [".TextGrid", ".eaf", ".rttm"])
def test_labels_may_be_typed_in_any_way(suffix, tmp_path):
    typed = ["FRENCH ", "fr", "no speech", "de", "unknown", "Tok Ples", "tok_ples", "No-Speech"]
    annotate(tmp_path / f"a{suffix}", [(index, index + 1, label) for index, label in enumerate(typed)])
    assert marked(tmp_path / "a.wav", "German", "Tok_Ples") == ["fra", "fra", "German", "Tok_Ples", "Tok_Ples"]


@pytest.mark.parametrize("names", ["SPEAKER_00 SPEAKER_01", "Ben Dan", "alice ben", "MS JA", "A B"])
def test_speakers_are_not_languages(names, tmp_path):
    annotate(tmp_path / "a.rttm", [(index, index + 1, name) for index, name in enumerate(names.split())])
    assert marked(tmp_path / "a.wav", "eng") is None


def test_transcripts_are_not_languages_and_two_timelines_are_refused(tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", {"words": [(0, 1, "English"), (1, 2, "language")]})
    (tmp_path / "a.eaf").write_text("damaged")
    assert marked(tmp_path / "a.wav") is None
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 0 1 <NA> <NA> fra 0.9 <NA>\nSPEAKER a 1 1 1 <NA> <NA> Mine 0.9 <NA>")
    assert marked(tmp_path / "a.wav") == ["fra", "mine"]
    annotate(tmp_path / "a.TextGrid", [(0, 1, "fra")])
    with pytest.raises(TonelidError, match="keep only"):
        marked(tmp_path / "a.wav")


def test_one_speakers_mixed_recordings_are_not_split():
    lengths = np.random.default_rng(0).uniform(1, 20, (8, 2))
    parts = [
        Utterance(f"{row}{language}", str(row), "", "anna", language, duration=lengths[row, column])
        for row in range(8)
        for column, language in enumerate("ab")
    ]
    folds = assign_folds(parts, 4)
    assert [folds[f"{row}a"] for row in range(8)] == [folds[f"{row}b"] for row in range(8)]
    assert set(folds.values()) == {0, 1, 2, 3}


def test_the_recipe_files_each_interval_under_its_language(trained):
    train, test = (read_data_dir(trained[0] / "data" / name) for name in ("train", "test"))
    assert sorted(one.language for one in train + test) == sorted(LANGUAGES * 12)
    assert all((one.start == 0) == (one.language == "cmn") for one in train + test)
    assert not {one.recording for one in train} & {one.recording for one in test}


def test_a_manifest_is_evaluated_by_its_intervals(trained, mixed, tmp_path):
    (tmp_path / "a.csv").write_text(f"path,language\n{mixed}/talk 0.wav,mixed\n{mixed}/talk 2.wav,mixed\n")
    tonelid(
        "evaluate", "--model", trained[0] / "exp/model", "--nj", 1, "--output", tmp_path / "out", tmp_path / "a.csv"
    )
    assert sorted(table(tmp_path / "out/data/test/utt2lang").values()) == sorted(LANGUAGES * 2)


def test_turns_and_languages_both_apply(mixed, tmp_path):
    (tmp_path / "from").mkdir()
    for number in range(4):
        shutil.copy(mixed / f"talk {number}.wav", tmp_path / "from")
        tiers = {"guest": [(1, 7, "words")], "language": [(0, 4, "cmn"), (4, 8, "deu")]}
        write_textgrid(tmp_path / f"from/talk {number}.TextGrid", tiers)
    run(
        tmp_path, "--corpus", "folder", "--corpus-dir", tmp_path / "from", "--turns", "guest", "--stop-stage", 0, *SMALL
    )
    spans = {(one.language, one.start, one.end) for one in read_data_dir(tmp_path / "data/train")}
    assert spans == {("cmn", 1, 4), ("deu", 4, 7)}


def test_the_final_model_has_heard_the_test_speech(trained, clips):
    work, printed = trained
    model, final = work / "exp/model", work / "exp/final-model"
    assert f"--model {final} " in printed.splitlines()[-1]
    for language in LANGUAGES:
        assert minutes(final)[language] == pytest.approx(minutes(model)[language] * 4 / 3, rel=0.15)
    before, after = contents(model), contents(final)
    changed = {name for name in before if before[name] != after[name]}
    assert changed >= {"embedding.npz", "prosody.npz", "pitch.npz", "lm/wb/eng/deu.arpa"}
    answers = identify(final, "--closed-set", *(clips[one][-1] for one in LANGUAGES))
    assert tuple(one["language"] for one in answers) == LANGUAGES


def test_a_users_files_in_the_final_model_are_kept(trained, tmp_path):
    work = shutil.copytree(trained[0], tmp_path / "copy")
    final = work / "exp/final-model"
    run(work, "--stage", 8)
    assert contents(final) == contents(work / "exp/final-model.previous")
    shutil.rmtree(final)
    tonelid("keep", "--model", work / "exp/model", "--languages", "eng", "--output", final)
    before = contents(final)
    assert "final-model" in run(work, "--stage", 8, ok=False).stderr
    assert contents(final) == before


def test_enroll_adds_the_marked_intervals_to_a_language(trained, mixed, tmp_path):
    model, new = trained[0] / "exp/model", tmp_path / "new"
    inputs = [mixed / "talk 0.wav", mixed / "talk 0.TextGrid", mixed / "talk 1.eaf"]
    printed = tonelid("enroll", "--model", model, "--language", "German", "--output", new, *inputs).stdout
    assert "more speech of deu" in printed
    old, now = (json.loads((one / "model.json").read_text()) for one in (model, new))
    assert now["targets"] == old["targets"]
    assert 5 < 60 * (minutes(new)["deu"] - minutes(model)["deu"]) < 9
    assert [name for name, own in now["training"].items() if "recall" not in own] == ["deu"]
    # Against the same speech as a language of its own, German has moved only part of the way.
    alone = tmp_path / "alone.wav"
    parts = [soundfile.read(mixed / f"talk {number}.wav") for number in range(4)]
    soundfile.write(alone, np.concatenate([samples[4 * rate : 8 * rate] for samples, rate in parts]), parts[0][1])
    for label in ("de", "other"):
        tonelid("enroll", "--model", model, "--language", label, "--output", tmp_path / label, alone)
    was, mixture, other = (
        load_arrays(one / "embedding.npz")["means"] for one in (model, tmp_path / "de", tmp_path / "other")
    )
    share = 1 - minutes(model)["deu"] / minutes(tmp_path / "de")["deu"]
    assert mixture[1] == pytest.approx((1 - share) * was[1] + share * other[3], abs=0.03)
    assert (mixture[[0, 2]] == was[[0, 2]]).all()
    ngrams = [
        set(re.findall(r"^\S+\t([^\t\n]+)", (folder / f"lm/wb/eng/{name}.arpa").read_text(), re.MULTILINE))
        for folder, name in ((model, "deu"), (tmp_path / "other", "other"), (tmp_path / "de", "deu"))
    ]
    assert ngrams[0] < ngrams[0] | ngrams[1] == ngrams[2]


def test_enrolling_a_non_target_keeps_each_mean_with_its_language(trained, mixed, clips, tmp_path):
    tonelid("keep", "--model", trained[0] / "exp/model", "--languages", "deu", "--output", tmp_path / "one")
    tonelid(
        "enroll", "--model", tmp_path / "one", "--language", "en", "--output", tmp_path / "two", mixed / "talk 2.wav"
    )
    answers = [[one["language"] for one in identify(tmp_path / "two", *clips[label][:9])] for label in LANGUAGES]
    assert [max(own, key=own.count) for own in answers] == ["unknown", "deu", "eng"]
    assert minutes(tmp_path / "two")["eng"] > minutes(tmp_path / "one")["eng"]


@pytest.mark.parametrize("interpolate", [True, False])
def test_mixed_ngrams_are_close_to_those_of_pooled_counts(interpolate, tmp_path):
    random, units, bank = np.random.default_rng(0), list("abcdefgh"), ArpaBank(tmp_path)

    def speak(table, count):
        tokens = [0]
        for _ in range(count):
            tokens.append(random.choice(len(units), p=table[tokens[-1]]))
        return np.array(tokens)

    first, second = random.dirichlet(np.full(len(units), 0.3), (2, len(units)))
    old, new = speak(first, 3000), speak(second, 1000)
    build_models(bank, "t", units, {"old": [old], "new": [new], "pooled": [old, new]}, ["wb"], 3, interpolate)
    mixture = mix_arpa([bank.path("wb", "t", name) for name in ("old", "new")], (3, 1), units, 3)
    write_arpa(bank.path("wb", "t", "mixed"), mixture, units)
    for speaker in (first, second):
        mixed, pooled = bank.per_token("wb", {"t": TokenText(speak(speaker, 1000), units)}, ["mixed", "pooled"])
        assert mixed == pytest.approx(pooled, abs=0.05)
    for history in np.ndindex(8, 8):
        texts = (TokenText(np.array([*history, unit]), units) for unit in range(8))
        logs = [bank.model("wb", "t", "mixed").token_log_likelihoods(text)[-1] for text in texts]
        assert np.exp(logs).sum() == pytest.approx(1, abs=1e-3)


def test_planted_label_errors_are_found_and_played(clips, tmp_path):
    corpus, folders = tmp_path / "from", {"cmn": "=cmn", "deu": "deu", "eng": "eng"}
    rows = ["path,language,split"]
    for index, language in enumerate(LANGUAGES):
        shutil.copytree(clips[language][0].parent, corpus / language)
        for number, clip in enumerate(clips[language]):
            label = folders[LANGUAGES[index - 1] if number in (0, 3, 10) else language]
            rows.append(f"{language}/{clip.name},{label},{'test' if number < 3 else 'train'}")
    planted = {str(corpus / one / clips[one][number].name) for one in LANGUAGES for number in (3, 10)}
    (corpus / "a.csv").write_text("\n".join(rows))
    run(tmp_path, "--corpus", "manifest", "--corpus-dir", corpus / "a.csv", "--final-model", "false", *SMALL)
    with (tmp_path / "exp/suspect_labels.tsv").open() as file:
        suspects = list(csv.DictReader(file, dialect="excel-tab"))
    assert len(planted & {row["path"] for row in suspects[:10]}) >= 5
    assert {row["label"] for row in suspects} == {"'=cmn", "deu", "eng"}
    assert not (tmp_path / "exp/final-model").exists()
    assert results(tmp_path)["fused", "test", "accuracy"][0] < 1
    page = (tmp_path / "exp/report.html").read_text()
    assert len(page) < 1_500_000
    for section in page.split('id="errors"')[1].split('id="suspects"'):
        samples, rate = soundfile.read(io.BytesIO(base64.b64decode(re.findall('mpeg;base64,([^"]*)', section)[0])))
        assert 1 < len(samples) / rate < 6.5
        assert samples.std() > 0.01
