import json
import runpy
import unicodedata
from contextlib import suppress
from dataclasses import asdict
from types import SimpleNamespace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from praatio import textgrid

from recipe_helpers import CORPORA, ROOT
from tonelid.data.annotations.labels import read_ctm
from tonelid.data.datadir import read_data_dir
from tonelid.errors import TonelidError
from tonelid.phonetics import alphabet_tables, ipa
from tonelid.phonetics.symbol_faults import SymbolFaults
from tonelid.phonetics.transcript_files import Reading, make_reading, read_transcripts

TIERS = "ph ph@* phone*"

GRID = """File type = "ooTextFile"
Object class = "TextGrid"

0
0.3
<exists>
1
"IntervalTier"
"segments"
0
0.3
2
0
0.1
""
0.1
0.3
"a"
"""
ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="x">
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="ts2"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="400"/><TIME_SLOT TIME_SLOT_ID="ts4" TIME_VALUE="1000"/>
<TIME_SLOT TIME_SLOT_ID="ts5" TIME_VALUE="1200"/>
</TIME_ORDER>
<TIER TIER_ID="words" PARTICIPANT="Ana">{}</TIER>
<TIER TIER_ID="ph@B" PARENT_REF="words">{}</TIER>
</ANNOTATION_DOCUMENT>
""".format(
    *(
        "".join(
            f'<ANNOTATION><{tag} ANNOTATION_ID="a{key}" {links}><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></{tag}>'
            "</ANNOTATION>\n"
            for key, links, text in rows
        )
        for tag, rows in {
            "ALIGNABLE_ANNOTATION": [
                (1, 'TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2"', "ma"),
                (2, 'TIME_SLOT_REF1="ts2" TIME_SLOT_REF2="ts3"', "i"),
                (3, 'TIME_SLOT_REF1="ts4" TIME_SLOT_REF2="ts5"', "u"),
            ],
            "REF_ANNOTATION": [
                (5, 'ANNOTATION_REF="a1" PREVIOUS_ANNOTATION="a4"', "a"),
                (4, 'ANNOTATION_REF="a1"', "m"),
                (6, 'ANNOTATION_REF="a2"', "i"),
                (7, 'ANNOTATION_REF="a3"', "u"),
            ],
        }.items()
    )
)
# Each says: a pause until 0.1 s, then [a] until 0.3 s.
SAMPLES = {
    "a.ctm": ";; comment\nr 1 0.1 0.2 a 0.9\nr 1 0 0.1 <p:>\n",
    "a.TextGrid": GRID,
    "a.lab": "0 1000000 sil -3.5\n1000000 3000000 sil-a+b -9 word\n///\n0 3000000 b\n",
    "seconds.lab": "0 0.1 sp\n0.1 0.3 a\n",
    "festival.lab": "separator ;\n#\n0.1 125 pau\n0.3 125 a\n",
    "a.mlf": '#!MLF!#\n"*/r.lab"\n0 1000000 SIL\n1000000 3000000 a\n.\n',
    "a.ptlola": "MillisecondsPerFrame: 10.0\nEND OF HEADER\n0 10 .pau\n10 30 a\n",
    "A.PHN": "0 1600 h#\n1600 4800 a\n",
}


def read(tmp_path, name, text, alphabet="ipa", tiers=TIERS):
    (tmp_path / name).write_text(text, encoding="utf-8")
    faults = SymbolFaults()
    return read_transcripts(tmp_path / name, make_reading(str(alphabet), tiers, 10), faults), faults


def symbols(transcripts):
    return " ".join(label.symbol for transcript in transcripts for label in transcript.labels)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_gives_the_same_labels(tmp_path, name):
    [transcript], faults = read(tmp_path, name, SAMPLES[name])
    assert transcript.labels == [(0, 0.1, "sil"), (0.1, 0.3, "a")]
    assert not faults


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_textgrid_tiers_are_chosen_by_pattern(tmp_path, form, encoding):
    path, grid = tmp_path / "a.textgrid", textgrid.Textgrid()
    for name, text in {"PH@Ana": "ʃ", "my tier": "ŋ", "words": "no"}.items():
        grid.addTier(textgrid.IntervalTier(name, [(0, 1, text)], 0, 1))
    grid.save(str(path), form, True)
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding)
    found = read_transcripts(path, make_reading("ipa", "ph@*,'My tier'", 10), SymbolFaults())
    assert found == [("PH@Ana", "Ana", [(0, 1, "ʃ")]), ("my tier", None, [(0, 1, "ŋ")])]
    with pytest.raises(TonelidError, match="its tiers are 'PH@Ana', 'my tier', 'words'"):
        read_transcripts(path, make_reading("ipa", "x", 10), SymbolFaults())


def test_a_textgrid_that_is_cut_short_is_noted(tmp_path, capsys):
    read(tmp_path, "a.TextGrid", GRID[:-6])
    assert "read as far as 0.1 s of 0.3 s" in capsys.readouterr().err


@pytest.mark.parametrize(("tiers", "speaker"), [("words", "Ana"), ("ph@*", "B")])
def test_elan_subdivisions_share_their_parents_time(tmp_path, tiers, speaker):
    labels = [(0, 0.1, "m"), (0.1, 0.2, "a"), (0.2, 0.4, "i"), (0.4, 1, "sil"), (1, 1.2, "u")]
    assert read(tmp_path, "a.eaf", ELAN, tiers=tiers)[0] == [("", speaker, labels)]


def test_untimed_lines_end_in_pauses_and_words_do_not(tmp_path):
    [transcript], _ = read(tmp_path, "a.txt", "a b\n\nc\n")
    assert transcript.labels == [(0, 0.1, "a"), (0.1, 0.2, "b"), (0.2, 0.3, "sil"), (0.3, 0.4, "c")]


@pytest.mark.parametrize(
    ("alphabet", "text", "expected"),
    [
        ("ipa", "/ˈtʃa:.ⁿda˥k͡pʰe\u0303ksǃqʼga/", "tʃ aː ⁿd a˥ k͡pʰ ẽ k s ǃqʼ ɡ a"),
        ("ipa", "sil mb ai cl <no speech> t̚", "sil mb ai cl sil t̚"),
        ("ipa", "pau sil tama", "p a u s i l t a m a"),
        ("x-sampa", r"dZa=\qX_>n=ts\_hd_j_<r\`@`t_S", "dʒ a ǂqχʼ n̩ tɕʰ ɗʲ ɻ ɚ t͡ʃ"),
        ("worldbet", "@ & > 9r tSc tS th_( aI_~ uc .br t[h", "æ ə ɔ ɻ t̚ tʃ ɾ aɪ̃ cl sil t̪ʰ"),
        ("arpabet", "h# HH AH0 L OW1 AH1_E tcl t ax-h epi", "sil h ə l oʊ ʌ t̚ t ə̥ sil"),
    ],
)
def test_alphabets(tmp_path, alphabet, text, expected):
    transcripts, faults = read(tmp_path, "a.txt", text, alphabet)
    assert (symbols(transcripts), faults.lines()) == (unicodedata.normalize("NFC", expected), [])


@pytest.mark.parametrize("table", ["X_SAMPA", "WORLDBET", "ARPABET"])
def test_shipped_tables_hold_only_ipa(table):
    for sound in getattr(alphabet_tables, table).values():
        assert ipa.segments(f"a{sound}")


@pytest.mark.parametrize("separator", ["\t", ",", ";", " "])
def test_a_users_spelling(tmp_path, separator):
    rows = ["letters|IPA", "ng|ŋ", "n|n", "a|a", "s|s", "x|k s", "'|ʔ", "h|-", ":|ː"]
    table = tmp_path / "letters.tsv"
    table.write_text("\n".join(rows).replace("|", separator), encoding="utf-8")
    transcripts, faults = read(tmp_path, "a.txt", "“Nga'a:, hax!” ša 7", table)
    assert symbols(transcripts) == "ŋ a ʔ aː a k s a"
    assert list(faults.counts) == ["š", "7"]
    reading = make_reading(str(table), TIERS, 10)
    read_transcripts(tmp_path / "a.txt", reading, faults)
    assert Reading(**json.loads(json.dumps(asdict(reading)))) == reading


def test_a_header_says_which_column_is_ipa(tmp_path):
    (tmp_path / "t.csv").write_text("IPA,Grapheme,Example\nk,c,cat\n")
    assert make_reading(str(tmp_path / "t.csv"), TIERS, 10).spelling == {"c": "k"}


@pytest.mark.parametrize("text", ["a\ta\nb\tB!", "a\ta\nb", "a\ta\na\te"])
def test_a_faulty_spelling_names_its_line(tmp_path, text):
    (tmp_path / "t.tsv").write_text(text)
    with pytest.raises(TonelidError, match=r"t\.tsv:2: "):
        make_reading(str(tmp_path / "t.tsv"), TIERS, 10)


@pytest.mark.parametrize(("alphabet", "label"), [("ipa", "a$"), ("x-sampa", "a_"), ("worldbet", "Ex")])
def test_an_unknown_label_is_reported_whole(tmp_path, alphabet, label):
    transcripts, faults = read(tmp_path, "a.ctm", f"r 1 0 1 a\nr 1 1 1 {label}\nr 1 2 1 {label}\n", alphabet)
    assert symbols(transcripts) == "a"
    assert faults.lines() == [f"{label}\t2\t{tmp_path}/a.ctm:2"]


def test_more_than_a_tenth_unknown_is_refused(tmp_path):
    assert read(tmp_path, "a.txt", "a " * 90 + "Q " * 10)[1].total == 10
    with pytest.raises(TonelidError, match=r"11 of 100 .*'Q'.*--alphabet"):
        read(tmp_path, "a.txt", "a " * 89 + "Q " * 11)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.phn", "0 5 a\n9 5 a", "a.phn:2: the end"),
        ("a.lab", "0 1000000 a\nb", "a.lab:2: expected 2 times"),
        ("a.lab", "0 100 a\n100 250 b", "a.lab:2: .* 100 ns"),
        ("a.lola", "0 1 a", "END OF HEADER"),
        ("a.mlf", '#!MLF!#\n"a.lab"\na', "a.mlf:2: .*does not end"),
        ("a.eaf", ELAN[:300], "a.eaf: damaged.*line 5"),
        ("a.txt", "sh iy hh ae d y er", "--alphabet arpabet"),
        ("a.doc", "", "must end in"),
    ],
)
def test_faulty_files(tmp_path, name, text, message):
    with pytest.raises(TonelidError, match=message):
        read(tmp_path, name, text)


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(
    sample=st.sampled_from([*SAMPLES.items(), ("a.eaf", ELAN), ("a.txt", "ta ma\nsil")]),
    alphabet=st.sampled_from(["ipa", "x-sampa", "worldbet", "arpabet"]),
    position=st.floats(0, 1),
    removed=st.integers(0, 12),
    inserted=st.text(max_size=4) | st.text(' \n"#.-+_<>\\019eaːʰ\u0303\u0361', max_size=8),
)
def test_damaged_files_give_ipa_or_a_message(tmp_path_factory, sample, alphabet, position, removed, inserted):
    name, text = sample
    cut = int(position * len(text))
    with suppress(TonelidError):
        found, _ = read(tmp_path_factory.getbasetemp(), name, text[:cut] + inserted + text[cut + removed :], alphabet)
        for start, end, symbol in (label for transcript in found for label in transcript.labels):
            assert 0 <= start <= end
            assert ipa.segments(symbol)
            assert symbol.split() == [unicodedata.normalize("NFC", symbol)]


def prepare(corpus, tmp_path, files, targets=()):
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text, encoding="utf-8")
    options = SimpleNamespace(alphabet="ipa", tiers=TIERS, phones_per_second=10, targets=targets, allow_missing=False)
    options.non_targets = options.unseen = ()
    runpy.run_path(str(ROOT / "local" / f"prepare_{corpus}.py"))["prepare"](tmp_path / "in", tmp_path, options)
    return read_data_dir(tmp_path / "all"), read_ctm(tmp_path / "all" / "phones.ctm")


def test_a_folder_of_transcripts(tmp_path):
    files = {"x/kim/1.eaf": ELAN, "x/2.eaf": ELAN, "x/2.txt": "WORDS", "x/README.txt": "ABOUT"}
    files |= {"y/3.txt": "taQ", "y/4.txt": "ka", "y/5.ctm": SAMPLES["a.ctm"], "y/utt2spk": "3 lee\nr max"}
    utterances, labels = prepare("transcripts", tmp_path, files)
    speakers = sorted((u.language, u.speaker[:7]) for u in utterances)
    assert speakers == [("x", "B"), ("x", "kim"), ("y", "lee"), ("y", "max"), ("y", "y_4.txt")]
    assert list(labels) == [u.recording for u in utterances] == [u.id for u in utterances]
    assert (tmp_path / "unknown_symbols").read_text() == f"Q\t1\t{tmp_path}/in/y/3.txt:1\n"
    assert [line[:9] for line in (tmp_path / "notes").read_text().splitlines()] == ["1 of 5 tr", "1 unknown"]


def test_tiny_files_are_judged_together(tmp_path):
    with pytest.raises(TonelidError, match="2 of 4 symbols are unknown"):
        prepare("transcripts", tmp_path, {"x/1.txt": "aQ", "y/1.txt": "aQ"})


def test_doreco_reads_only_the_languages_in_use(tmp_path):
    files = {"abcd1234/phones.ctm": "r 1 0 1 S", "abcd1234/utt2spk": "r s", "efgh1234/phones.ctm": "damaged"}
    [utterance], labels = prepare("doreco", tmp_path, files, targets=("abcd1234",))
    assert (utterance.language, utterance.speaker, labels[utterance.id]) == ("abcd1234", "s", [(0, 1, "ʃ")])


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs DoReCo in TONELID_TEST_CORPORA")
def test_all_of_doreco_converts():
    reading, faults = make_reading("x-sampa", TIERS, 12), SymbolFaults()
    for path in [*CORPORA.glob("doreco/*/phones.ctm"), *CORPORA.glob("textgrids/*.TextGrid")]:
        assert read_transcripts(path, reading, faults)
    assert (faults.lines(), faults.known > 600_000) == ([], True)
