"""Users' tables as spreadsheets, editors and other toolkits save them."""

import json

import numpy as np
import pytest
import soundfile

from tonelid.data.clip_manifest import read_clip_manifest
from tonelid.data.languages import Language, read_language_table
from tonelid.errors import TonelidError
from tonelid.phonetics.alphabets import read_spelling
from tonelid.phonetics.classes import read_class_set


@pytest.fixture
def saved(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(75_600), 8000)  # 9.45 s

    def save(text):
        (tmp_path / "table").write_text(text, encoding="utf-8")
        return tmp_path / "table"

    return save


@pytest.mark.parametrize(
    ("header", "cells", "span"),
    [
        ("start,duration", "1.1,2.2", (1.1, 3.3)),
        ("offset,duration", "0,9", (0, 9)),
        ("offset", "2", (2, None)),
        ("Start (ms),Duration (ms)", "1500,2000", (1.5, 3.5)),
        ("start_time,duration_ms", "1.5,2000", (1.5, 3.5)),
        ("start,end,duration", "1.04,3.51,2.5", (1.04, 3.51)),
        ("end,duration", "5,2", (3, 5)),
        ("duration", "4", (0, 4)),
        *(("duration", whole, (0, None)) for whole in ("9", "10", "9.4", "9.5", "9450", "0")),
    ],
)
def test_manifest_times(saved, header, cells, span):
    (row,) = read_clip_manifest(saved(f"path,lang,{header}\na.wav,en,{cells}\n"))
    assert (row.start, row.end) == span


@pytest.mark.parametrize(
    "record",
    [
        {"audio_filepath": "a.wav", "offset": 1, "duration": 2.5, "label": "de"},
        {"audio_filepath": "a.wav", "offset": 1, "duration": 2.5, "source_lang": "de", "target_lang": "en"},
        {"file_name": "a.wav", "start": 1, "end": 3.5, "language": "de", "lang_id": 7, "speaker_id": None},
        {"audio": {"bytes": None, "path": "a.wav"}, "start": "1", "end": 3.5, "locale": "de"},
    ],
)
def test_manifest_as_json_lines(saved, record):
    (row,) = read_clip_manifest(saved(f"\n{json.dumps(record)}\r\n"))
    assert (row.line, row.path.name, row.language, row.speaker, row.start, row.end) == (2, "a.wav", "de", "", 1, 3.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,lang,start,end,duration\na.wav,en,1,3,2000", ":2: 1 to 3 s is not the duration"),
        ("path,lang,onset,offset\na.wav,en,1,3", ":1: 'onset' and 'offset' could each be the start"),
        ('{"path": "a.wav", "lang": "en"}\n[1]', ":2: expected one whole JSON object"),
        ('{"path": "a.wav"}', ":1: expected a header"),
    ],
)
def test_doubtful_manifests(saved, text, message):
    with pytest.raises(TonelidError, match=message):
        read_clip_manifest(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "no,letter,IPA\n1,ng,ŋ\n2,x,k s",
        "#;Yoruba;IPA\n1;ng;ŋ\n2;x;k s",
        "\tIPA\tExample\tGrapheme\n0\tŋ\tsing\tng\n1\tk s\tbox\tx",
        'Our IPA\n,,\nletter,phoneme,note\nng,ŋ,"as in\nsing"\nx,k s,',
        "my letters\nletter\tIPA\nng ŋ\n# a comment\nx\tk s",
        "ng\tŋ\tone sound\nx\tk s",
        "letter IPA\nng ŋ\nx k s",
    ],
)
def test_letter_tables(saved, text):
    assert read_spelling(saved(text)) == {"ng": "ŋ", "x": "k s"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,a,a\n2,c,k", "row numbers"), ("My letters\nc\tk", "a title"), ("IPA table\nc\tk", "which column")],
)
def test_doubtful_letter_tables(saved, text, message):
    with pytest.raises(TonelidError, match=message):
        read_spelling(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "no\tName\tCode\tfamily\tRhythm\tTone\n1\tThai, Central\ttha\tTai\t\ttonal",
        'Languages,,,\n,,,\ncode,name,tone,rhythm\n# a, b, c, d, e\ntha,"Thai, Central",tonal,\n,,,',
        "code;name;tone;rhythm\ntha;Thai, Central;tonal",
    ],
)
def test_language_tables(saved, text):
    assert read_language_table(saved(text)) == {"tha": Language("tha", "Thai, Central", True, None)}


@pytest.mark.parametrize(
    "text",
    [
        ",class,conditions\n0,V,manner=vowel|tap voicing=voiced\n1,C,*",
        "V,manner=vowel|tap,voicing=voiced\nC,*",
        "My classes\nno;Conditions;Class;note\n1;manner=vowel|tap voicing=voiced;V;open\n2;*;C;the rest",
        "class\tconditions\nV\tmanner=vowel|tap\tvoicing=voiced\nC * # stops, and so on",
    ],
)
def test_class_tables(saved, text):
    assert read_class_set(saved(text)).rules == [
        ("V", {"manner": {"vowel", "tap"}, "voicing": {"voiced"}}),
        ("C", {}),
    ]
