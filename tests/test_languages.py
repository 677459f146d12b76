from pathlib import Path

import pytest

from tonelid.data.languages import Language, describe, iso_code, lookalike_labels, read_language_table, two_letter_code
from tonelid.errors import TonelidError

TABLE = read_language_table(Path(__file__).parents[1] / "conf/languages.tsv")


def test_locales_become_iso_codes():
    locales = "zh-HK zh-CN sv-SE rm-sursilv fa ar id iw cmn_hans_cn es_419 my_dialect"
    assert " ".join(map(iso_code, locales.split())) == "yue cmn swe roh fas ara ind heb cmn spa my_dialect"


def test_the_papers_tonal_languages():
    codes = "ara yue eng fas fra deu hin jpn kor msa cmn rus spa swe tam vie"
    tones = {code: TABLE[code].tonal for code in codes.split()}
    assert None not in tones.values()
    assert {code for code, tonal in tones.items() if tonal} == {"yue", "jpn", "cmn", "swe", "vie"}


def test_labels_find_their_rows():
    labels = "en eng English EN-us spanish.caribbean chinese.mandarin.taiwan farsi"
    assert " ".join(describe(label, TABLE).code for label in labels.split()) == "eng eng eng eng spa cmn fas"
    for label in ("my_dialect", "und", "x-mine", "", "方言"):
        assert describe(label, TABLE) == Language(label, label, None, None)


def test_two_letter_codes():
    labels = ["eng", "cmn", "iw", "fil", "yue", "ceb", "northern"]
    assert list(map(two_letter_code, labels)) == ["en", "zh", "he", "tl", None, None, None]


def test_lookalikes_leave_dialects_apart():
    labels = ["he", "iw", "heb", "he", "en-US", "en-GB", "spa.caribbean", "spa.other", "cmn", "yue", "Mine", "mine"]
    assert lookalike_labels(labels) == [["Mine", "mine"], ["he", "heb", "iw"]]


def test_edited_table(tmp_path):
    path = tmp_path / "languages.tsv"
    path.write_bytes("\ufeffcode\tname\ttone\trhythm\r\n\r\nx\tX y\t\tStress \r\nz\tZ\r\n".encode())
    assert read_language_table(path) == {"x": Language("x", "X y", None, "stress"), "z": Language("z", "Z", None, None)}
    path.write_text("# note\ncode\tname\ttone\trhythm\nx\tX\tyes\t\n")
    with pytest.raises(TonelidError, match=r"languages\.tsv:3: tone"):
        read_language_table(path)
