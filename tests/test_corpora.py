"""Preparers on small trees in each corpus's layout, and the stage 0 that combines and splits them."""

import csv
import io
import json
import os
import runpy
from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given, seed
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from praatio import textgrid
from pympi.Elan import Eaf

from recipe_helpers import ROOT, run, settings, table
from tonelid.data.annotations.labels import read_ctm
from tonelid.data.clip_manifest import read_clip_manifest
from tonelid.data.datadir import Contents, Utterance, read_data_dir
from tonelid.data.folds import assign_folds
from tonelid.data.selection import capped
from tonelid.data.trials import read_pieces
from tonelid.data.utterance_audio import open_wav_scp
from tonelid.data.validation import find_faults
from tonelid.errors import TonelidError
from tonelid.stages.prepare_data.measuring import measured

LOLA = "MillisecondsPerFrame: 1.0\nEND OF HEADER\n"
SHORTEN = "NIST_1A\n   1024\nchannel_count -i 2\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"


def tree(root, files, seconds=0.1, channels=1):
    """Text files from a dict, or noise from a list of names."""
    for name in files:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(files, dict):
            path.write_text(files[name], encoding="utf-8")
        else:
            noise = np.random.default_rng(0).uniform(-0.3, 0.3, (int(8000 * seconds), channels))
            soundfile.write(path, noise, 8000, format="NIST" if name.endswith(".sph") else None)
    return root


@pytest.fixture
def prepare(tmp_path_factory):
    def prepare(corpus, source, **options):
        prepare.out = out = tmp_path_factory.mktemp("out")
        runpy.run_path(str(ROOT / f"local/prepare_{corpus}.py"))["prepare"](source, out, settings(**options))
        parts = [part for part in out.iterdir() if part.is_dir()]
        assert [fault for part in parts for fault in find_faults(part, Contents(part))] == []
        return {part.name: read_data_dir(part) for part in parts}

    return prepare


def languages(parts):
    return {name: sorted(u.language for u in utterances) for name, utterances in parts.items()}


def task(work):
    return json.loads((work / "data/task.json").read_text())


@pytest.mark.parametrize(("audio", "texts"), [("data/{}/audio/{}", "data/{}/{}.tsv"), ("{}/{}", "metadata/{}/{}.tsv")])
def test_fleurs(tmp_path, prepare, audio, texts):
    for locale in ("cmn_hans_cn", "es_419", "yue_hant_hk"):
        for number, split in enumerate(("train", "dev", "test")):
            tree(tmp_path, [f"{audio.format(locale, split)}/{number}.wav"])
            tree(tmp_path, {texts.format(locale, split): f'7\t{number}.wav\t"In {split}\tin\ti n |\t800\tMALE\n'})
    parts = prepare("fleurs", tmp_path)
    assert languages(parts) == {split: ["cmn", "spa", "yue"] for split in ("train", "dev", "test")}
    assert parts["dev"][0].text == '"In dev'


def test_fleurs_as_plain_folders(tmp_path, prepare):
    tree(tmp_path, ["en_us/en_us_0.ogg", "sv_se/sv_se_0.ogg", "de_de/de_de_0.ogg"])
    assert languages(prepare("fleurs", tmp_path, targets="eng swe")) == {"all": ["eng", "swe"]}
    assert "may leak" in (prepare.out / "notes").read_text()


def test_voxlingua107_keeps_tested_videos_out_of_training(tmp_path, prepare):
    clips = [("iw", "-7hqy7xahkM", 1), ("iw", "_a__U__Sb-c", 1), ("dev/iw", "_a__U__Sb-c", 2)]
    clips += [("jw", "abcdefghijk", 1), ("jw", "abcdefghijk", 2)]
    tree(tmp_path, [f"{folder}/{video}__U__S{n}---0752.680-0761.950.wav" for folder, video, n in clips])
    parts = prepare("voxlingua107", tmp_path)
    assert languages(parts) == {"train": ["heb"], "test": ["heb"], "all": ["jav", "jav"]}
    assert {u.speaker for u in parts["all"]} == {"abcdefghijk"}


def test_ogi_ts_editions(tmp_path, prepare):
    old = tree(tmp_path / "old", ["calls/vietnam/08/vi084stb.wav", "calls/vietnam/08/vi084nlg.wav"])
    assert [(u.speaker, u.language) for u in prepare("ogi_ts", old)["all"]] == [("vie_00084", "vie")] * 2
    new = tree(tmp_path / "new", [f"cd02/speech/english/7/ENcall-70-G.{kind}.wav" for kind in ("nlang", "story-bt")])
    tree(new, {"cd01/labels/english/7/ENcall-70-G.story-bt.ptlola": LOLA + "0 20 .pau\n20 50 S\n50 90 @\n"})
    _, story = prepare("ogi_ts", new)["all"]
    labels = read_ctm(prepare.out / "all/phones.ctm")
    assert labels == {story.id: [(0, 0.02, "sil"), (0.02, 0.05, "ʃ"), (0.05, 0.09, "æ")]}
    with pytest.raises(TonelidError, match="LDC2006S35"):
        prepare("ogi_ts", old, input="transcripts")


def test_ogi22_guesses_no_language(tmp_path, prepare):
    tree(tmp_path, ["speech/10/EN-105.nlang.wav", "speech/swedish/10/SD-105.story.wav", "speech/10/MA-101.nlang.wav"])
    assert languages(prepare("ogi22", tmp_path)) == {"all": ["MA", "eng", "swe"]}
    assert "MA" in (prepare.out / "notes").read_text()


def test_callfriend(tmp_path, prepare):
    calls = [f"LDC96S48/cf_fre/data/{split}/fr_4000.sph" for split in ("train", "devtest", "evltest")]
    tree(tmp_path, [*calls, "new/data/fa_4000.flac"], channels=2)
    parts = prepare("callfriend", tmp_path)
    assert languages(parts) == {"train": ["fra"] * 4, "test": ["fra"] * 2, "all": ["fas"] * 2}
    assert [u.channel for u in parts["test"]] == [0, 1] and len({u.speaker for u in parts["train"]}) == 4
    assert [u.channel for u in prepare("callfriend", tmp_path, channels="second")["test"]] == [1]
    with pytest.raises(TonelidError, match="which language"):
        prepare("callfriend", tree(tmp_path, ["other/1.sph"]))


def test_shorten_is_piped_with_its_name_quoted(tmp_path, prepare, monkeypatch):
    corpus = tree(tmp_path / "LDC96S49", {"it's $(a) call.sph": SHORTEN})
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TonelidError, match="sph2pipe on PATH"):
        prepare("callfriend", corpus)
    tree(tmp_path, ["decoded.wav"], channels=2)
    tree(tmp_path, {"sph2pipe": f'#!/bin/sh\ntest -f "$4" && cat "{tmp_path}/decoded.wav"\n'})
    (tmp_path / "sph2pipe").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{path}")
    _, second = prepare("callfriend", corpus)["all"]
    assert len(open_wav_scp(second.source, second.channel).read()) == 1600
    [listed] = prepare("folder", tmp_path)["all"]
    assert open_wav_scp(measured([listed])[listed.id]["pipe"]).read().shape == (1600,)


def test_both_sides_of_a_call_share_a_fold():
    sides = [
        Utterance(f"{call}{side}", f"{call}", "x", f"{call}{side}", "fra", channel=side, duration=1 + call + 9 * side)
        for call in range(8)
        for side in (0, 1)
    ]
    folds = assign_folds(sides, 4)
    assert all(folds[f"{call}0"] == folds[f"{call}1"] for call in range(8)) and len(set(folds.values())) == 4


def test_turns_and_channels_of_a_folder(tmp_path, prepare):
    tree(tmp_path, ["en/a.wav", "fr/b.wav"], channels=2)
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("Guest 1", [(1, 2, "so"), (2, 3, "yes"), (5, 6, "no")], 0, 9))
    grid.addTier(textgrid.IntervalTier("Host", [(3, 5, "why")], 0, 9))
    grid.save(str(tmp_path / "en/a.TextGrid"), "long_textgrid", True)
    elan = Eaf()
    elan.add_tier("guest")
    elan.add_annotation("guest", 500, 1500, "oui")
    elan.to_file(str(tmp_path / "fr/b.eaf"))
    turns = prepare("folder", tmp_path, turns="guest*", channels="second")["all"]
    assert [(u.start, u.end, u.channel) for u in turns] == [(1, 3, 1), (5, 6, 1), (0.5, 1.5, 1)]
    for pattern, message in (("host", r"b\.eaf: no tier matches --turns"), ("*", "one speaker's tier")):
        with pytest.raises(TonelidError, match=message):
            prepare("folder", tmp_path, turns=pattern)


def test_max_hours_is_spread_over_speakers():
    long = [Utterance(f"l{n}", f"l{n}", "x", f"l{n}", "fra", duration=1800) for n in range(6)]
    short = [Utterance(f"s{n}", f"s{n}", "x", "talker" if n > 9 else f"s{n}", "eng", duration=10) for n in range(200)]
    small = [Utterance("d", "d", "x", "d", "deu", duration=100.001)]
    kept = capped(long + short + small, 0.1)
    assert [u.end for u in kept if u.language == "fra"] == [60] * 6 and kept[-1] == small[0]
    english = Counter(u.speaker for u in kept if u.language == "eng")
    assert (len(english), english.total()) == (11, 36)
    assert set(capped((long + short + small)[::-1], 0.1)) == set(kept)


def test_manifest_as_a_spreadsheet_saves_it(tmp_path, prepare):
    text = (
        "\ufeffMy clips;;\r\n\r\nLang;Audio File;Speaker ID;Start;End;Channel;Set;Text\r\n"
        'Swiss German;clips\\a b.wav;1;5,0E-01;1:01,5;2;Train;"a; ""b""\r\nc"\r\n;;;\r\n'
        "fr;clips/a b.wav;13;;;1;TEST\r\n"
    )
    parts = prepare("manifest", tree(tree(tmp_path, ["clips/a b.wav"]), {"m.csv": text}) / "m.csv")
    (train,), (test,) = parts["train"], parts["test"]
    assert (train.language, train.start, train.end, train.channel) == ("Swiss_German", 0.5, 61.5, 1)
    assert (train.text, train.source) == ('a; "b" c', str(tmp_path / "clips/a b.wav"))
    assert (test.speaker, test.end, test.channel, test.recording) == ("13", None, 0, train.recording)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a.wav,en", 1),
        ("file,audio,lang\na.wav,b.wav,en", 2),
        ("path,lang\n\ncat a.wav |,en", 3),
        ("path,lang\ncat a.wav |\\,en", 2),
        ("path,lang\na.wav,", 2),
        ("path,lang,text\na.wav,en,so, yes", 2),
        ('path,lang,text\na.wav,en,"so\nb.wav,en,yes"', 2),
        ('path,lang,text\na.wav,en,"so\nb.wav,en,yes', 2),
        ("path,lang\na.wav,en\na.wav,fr", 3),
        ("path,lang,channel\na.wav,en,1", 2),
        ("path\tlang\tend\na.wav\ten\t1,234", 2),
        ("path,lang,start,end\na.wav,en,2,1", 2),
        ("path,lang,split\na.wav,en,train\nb.wav,en,", 3),
    ],
)
def test_manifest_names_the_doubtful_line(tmp_path, text, line):
    tree(tmp_path, dict.fromkeys(["a.wav", "b.wav", "cat a.wav |"], ""))
    with pytest.raises(TonelidError, match=rf"m\.csv:{line}: "):
        read_clip_manifest(tree(tmp_path, {"m.csv": text}) / "m.csv")


CELLS = st.text("ab é中,;\t\"'|#", max_size=8).map(str.strip)


@seed(1)
@hypothesis_settings(max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=4),
    st.permutations(["File", "LANG", "speaker", "Text"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r\n\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_manifest_reads_back(tmp_path_factory, cells, header, delimiter, ending, quoting, encoding):
    path = tmp_path_factory.getbasetemp() / "manifest.csv"
    rows = [(f"{name}{n}.wav", f"l{n}", speaker, text) for n, (name, speaker, text) in enumerate(cells)]
    saved = io.StringIO()
    writer = csv.DictWriter(saved, header, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writeheader()
    writer.writerows(dict(zip(("File", "LANG", "speaker", "Text"), row, strict=True)) for row in rows)
    path.write_bytes(saved.getvalue().encode(encoding))
    assert [(row.path.name, row.language, row.speaker, row.text) for row in read_clip_manifest(path)] == rows


def test_wang2007_without_ogi22(tmp_path):
    names = [f"speech/{name}/0/XXcall-{n}-G.story-bt.wav" for name in ("english", "mandarin") for n in range(8)]
    ogi = tree(tmp_path / "ogi", names, seconds=31)
    tree(ogi, {"labels/english/0/XXcall-1-G.story-bt.ptlola": LOLA + "0 900 S\n"})
    calls = tree(tmp_path / "cf", [f"LDC96S49/{split}/1.sph" for split in ("train", "devtest", "evltest")], 31, 2)
    work = tmp_path / "work"
    options = ("--config", ROOT / "conf/wang2007.conf", "--stop-stage", 0, "--nj", 1)
    assert run(work, *options, ok=False).stderr.count("\n") == 1
    result = run(work, *options, "--ogi-ts-dir", ogi, "--callfriend-dir", calls, "--test-trials", "3 eng:5")
    assert (task(work)["targets"], task(work)["non_targets"]) == (["cmn", "eng"], ["ara"])
    for message in ("without the corpus ogi22", "no training data for: yue", "Only callfriend has ara", "Fewer than 5"):
        assert message in result.stderr and message in " ".join(task(work)["notes"])
    assert Counter(table(work / "data/test_10s/utt2lang").values()) == {"ara": 3, "cmn": 3, "eng": 5}
    assert [list(read_ctm(path)) for path in work.glob("data/t*/phones.ctm")] == [["ogi_ts.eng_00001-story_bt"]]


def test_kempton2008_tests_the_last_stories(tmp_path):
    story = LOLA + "0 5000 .pau\n" + "".join(f"{t}000 {t + 1}000 {'sa'[t % 2]}\n" for t in range(5, 65))
    names = [f"labels/{name}/0/XXcall-{n}-G.story-bt.ptlola" for name in ("english", "hindi") for n in range(1, 25)]
    ogi, work = tree(tmp_path / "ogi", dict.fromkeys(names, story)), tmp_path / "work"
    result = run(work, "--config", ROOT / "conf/kempton2008.conf", "--ogi-ts-dir", ogi, "--stop-stage", 0)
    assert "no training data for: deu jpn cmn spa" in result.stderr
    test = read_data_dir(work / "data/test")
    assert {int(u.speaker[4:]) for u in test} == set(range(5, 25)) and {u.duration for u in test} == {65}
    for seconds in (3, 10, 30):
        trials = read_pieces(work / f"data/test_{seconds}s").values()
        assert sorted(trials) == [[(u.id, 0, 1000 * seconds)] for u in test]


@pytest.mark.parametrize(("corpus", "locales"), [("commonvoice", "zh-CN zh-TW"), ("fleurs", "pt_br pt_pt")])
def test_locales_of_one_language(tmp_path, prepare, corpus, locales):
    for locale in locales.split():
        tree(tmp_path, [f"{locale}/clips/{locale}.wav"])
        tree(tmp_path, {f"{locale}/validated.tsv": f"client_id\tpath\tsentence\nc\t{locale}.wav\tHi\n"})
    first, second = languages(prepare(corpus, tmp_path))["all"]
    assert f"{' and '.join(locales.split())} are merged as {first}" in (prepare.out / "notes").read_text()
    assert first == second
    assert languages(prepare(corpus, tmp_path, targets=locales)) == {"all": locales.split()}


def test_later_callfriend_editions(tmp_path, prepare):
    tree(tmp_path, ["LDC2019S21/data/4000.wav", "LDC2023S08/data/4000.flac", "new/data/ko_4000.wav"])
    assert languages(prepare("callfriend", tmp_path, channels="mix")) == {"all": ["eng", "kor", "rus"]}


def test_voxlingua107_beside_espnets_noises(tmp_path, prepare):
    tree(tmp_path, ["et/abcdefghijk__U__S1.wav", "musan/music/fma/music-fma-0000.wav", "RIRS_NOISES/a/Room001.wav"])
    assert languages(prepare("voxlingua107", tmp_path)) == {"all": ["est"]}
