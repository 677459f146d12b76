import csv
import importlib.util
import pickle
import unicodedata
from pathlib import Path

import pytest

from tonelid.errors import TonelidError
from tonelid.phonetics import ipa
from tonelid.phonetics.classes import read_class_set

TABLES = Path(__file__).parents[1] / "conf" / "classes"

EXAMPLES = {
    "open_vowel": "a ɛ ɔ ʌ æ ɑ̃ː ǎ ˈa˥˩ aˤ",
    "close_vowel": "i e ə ɚ ɯᵝ ᵻ ṹ o̞",
    "approximant": "j w l ɫ r ɾ ⱱ β̞ ɹ˞̩ ŕ̩",
    "nasal": "m ŋm n̥ ŋ̩ ń",
    "voiced_fricative": "z ɦ ɮ ɹ̝ r̝ s̬ ⁿz v̩",
    "voiceless_fricative": "s ç h ɬ sʼ z̥",
    "voiced_plosive": "b g ɡ ɓ dʒ d͡ʒ ʤ ɡb mb ⁿd ndʒ ŋ͡mɡ͡b ǀ̬ ɡǃ dʱ",
    "voiceless_plosive": "t ʔ ʡ kʼ tʃʰ t͜s tɬʼ kp tt tːs ʰt ǃ ǁqχʼ ⁿp",
    "closure": "cl t̚ b̚",
    "sil": "sil",
}
# The paper's table: Expanded10 to House5, SO3 and CV3.
COARSER = {
    "open_vowel": "vowel sonorant vowel",
    "close_vowel": "vowel sonorant vowel",
    "approximant": "sonorant_consonant sonorant consonant",
    "nasal": "sonorant_consonant sonorant consonant",
    "voiced_fricative": "fricative obstruent consonant",
    "voiceless_fricative": "fricative obstruent consonant",
    "voiced_plosive": "plosive obstruent consonant",
    "voiceless_plosive": "plosive obstruent consonant",
    "closure": "plosive obstruent consonant",
    "sil": "sil sil sil",
}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(("column", "name"), list(enumerate(["expanded10", "house5", "so3", "cv3"])))
def test_shipped_tables_follow_the_paper(column, name, form):
    table = read_class_set(TABLES / f"{name}.tsv")
    expected = {fine: [fine, *coarse.split()][column] for fine, coarse in COARSER.items()}
    assert (table.name, table.classes) == (name, tuple(dict.fromkeys(expected.values())))
    for fine, symbols in EXAMPLES.items():
        for symbol in symbols.split():
            assert table.classify(unicodedata.normalize(form, symbol)) == [expected[fine]], symbol


def test_one_class_for_each_segment():
    table = read_class_set(TABLES / "expanded10.tsv")
    assert table.classify("aɪ") == table.classify("a͡ɪ̯") == ["open_vowel", "close_vowel"]
    assert table.classify("st") == ["voiceless_fricative", "voiceless_plosive"]
    assert table.classify("˥˩") == []
    table.classify("a").clear()
    assert table.classify("a") == ["open_vowel"]


@pytest.mark.parametrize(
    ("symbol", "features"),
    [
        ("ỹː", {"height": "close", "backness": "front", "rounding": "rounded", "nasality": "nasal", "length": "long"}),
        ("tʃʼ", {"place": "postalveolar", "release": "affricate", "airstream": "ejective"}),
        ("ᵐb", {"place": "bilabial", "nasality": "prenasalised"}),
        ("ǁqχʼ", {"airstream": "click", "laterality": "lateral"}),
        ("ŋǃ", {"airstream": "click", "nasality": "nasal", "voicing": "voiced", "place": "postalveolar"}),
        ("t̪ʰ", {"place": "dental", "aspiration": "aspirated"}),
        ("kp", {"place": "labiovelar"}),
        ("tt", {"length": "long"}),
    ],
)
def test_features(symbol, features):
    (segment,) = ipa.segments(symbol)
    assert {name: getattr(segment, name) for name in features} == features


@pytest.mark.parametrize("symbol", ["", "AH0", "tS", "a1", "<p:>", "š", "ː", "ʲa", "t_h", "中"])
def test_what_is_not_ipa_is_never_guessed(symbol):
    with pytest.raises(ipa.UnknownSymbol) as caught:
        ipa.segments(symbol)
    assert f"'{symbol}'" in str(pickle.loads(pickle.dumps(caught.value)))  # workers send errors by pickle


def test_the_chart_holds_only_declared_values():
    for features in [*ipa.chart.CONSONANTS.values(), *ipa.chart.VOWELS.values(), *ipa.chart.MARKS.values()]:
        assert all(value in ipa.FEATURES[name] for name, value in features.items()), features


def test_the_chart_agrees_with_panphon():
    package = importlib.util.find_spec("panphon") or pytest.skip("panphon is not installed")
    table = Path(package.origin).parent / "data" / "ipa_bases.csv"
    rows = [row for row in csv.DictReader(table.read_text("utf-8").splitlines()) if row["ipa"] not in "˩˨˧˦˥"]
    assert len(rows) > 100
    disagreements = set()
    for row in rows:
        (segment,) = ipa.segments(row["ipa"])
        ours = {
            "syl": segment.manner == "vowel",
            "voi": segment.voicing == "voiced",
            "nas": segment.manner == "nasal",
            "lat": segment.laterality == "lateral",
            "cont": segment.manner not in ("plosive", "nasal"),
        }
        if segment.manner == "vowel":
            ours |= {"round": segment.rounding == "rounded", "hi": segment.height in ("close", "near-close")}
        disagreements |= {(row["ipa"], name) for name, value in ours.items() if value != (row[name] == "+")}
    assert disagreements == set()


def test_a_users_table_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "mine.tsv"
    path.write_bytes(b'\xef\xbb\xbf"# round, or not"\t\r\nround\t"rounding=rounded"\r\n\t\r\nrest\t* # others\r\n')
    table = read_class_set(path)
    assert table.classes == ("round", "rest", "sil")
    assert table.classify("ua") + table.classify("sil") == ["round", "rest", "sil"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stop", "expected a one-word class"),
        ("<s>\t*", "expected a one-word class"),
        ("oral stop\tmanner=plosive", "expected feature=value but found 'stop'"),
        ("stop\tmaner=plosive", "unknown feature 'maner'"),
        ("stop\tmanner=stop", "unknown manner 'stop'"),
        ("stop\tmanner=plosive manner=closure", "manner is given twice"),
        ("open\tmanner=vowel height=open", "this rule can never apply"),
    ],
)
def test_a_bad_rule_names_its_line(tmp_path, line, message):
    path = tmp_path / "bad.tsv"
    path.write_text(f"V\tmanner=vowel\n\n{line}\n")
    with pytest.raises(TonelidError, match=f"bad.tsv:3: {message}"):
        read_class_set(path)


def test_empty_and_incomplete_tables(tmp_path):
    path = tmp_path / "few.tsv"
    path.write_text("# nothing\n")
    with pytest.raises(TonelidError, match=r"few\.tsv: no rules"):
        read_class_set(path)
    path.write_text("V\tmanner=vowel\n")
    with pytest.raises(TonelidError, match=r"few\.tsv: no rule matches 't'"):
        read_class_set(path).classify("t")
