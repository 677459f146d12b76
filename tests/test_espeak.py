import numpy as np
import pytest

from tonelid.errors import TonelidError
from tonelid.phonetics import ipa
from tonelid.phonetics.espeak import Speaker, pronounce, synthesise, voice_for
from tonelid.phonetics.espeak_symbols import to_ipa


@pytest.mark.parametrize(
    ("language", "voice"),
    [
        ("eng", "en-us"),
        ("en", "en-us"),
        ("cmn", "cmn"),
        ("yue", "yue"),
        ("zh-HK", "yue"),
        ("fas", "fa"),
        ("arb", "ar"),
        ("sv-SE", "sv"),
        ("pt_BR", "pt-br"),
        ("fao", None),
        ("my_dialect", None),
        ("even1259", None),
        ("", None),
    ],
)
def test_voice_for(language, voice):
    assert voice_for(language) == voice


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("eng", "Choice, people!", "tʃ ɔɪ s | p iː p ə l"),
        ("deu", "Pferd", "pf eː ɾ t"),
        ("fra", "le pain", "l ə | p ɛ̃"),
        ("spa", "mucho", "m u tʃ o"),
        ("hin", "बड़ा", "b ʌ ɽ aː"),
        ("cmn", "中国，吃茶", "ʈʂ ʊ ŋ | k uo | ʈʂʰ ɨ | ʈʂʰ ɑ"),
        ("yue", "聽 食", "tʰ ɪ ŋ | s i k"),
        ("jpn", "すうじ", "s ɯᵝː dʑ i"),
        ("kor", "토끼", "tʰ o k͈ i"),
        ("rus", "мы", "m ɨ"),
        ("eng", " ... ", ""),
    ],
)
def test_pronounce(language, text, expected):
    assert " | ".join(" ".join(word) for word in pronounce(text, language)) == expected


@pytest.mark.parametrize(
    ("language", "text"), [("jpn", "荷物"), ("jpn", "良く"), ("eng", "中"), ("cmn", "你好 hello"), ("xyz", "hello")]
)
def test_unreadable_text_has_no_pronunciation(language, text):
    assert pronounce(text, language) is None


@pytest.mark.parametrize(("language", "word"), [("cmn", "中国"), ("jpn", "さくら"), ("lit", "77 ")])
def test_long_text_without_punctuation_is_read_to_its_end(language, word):
    once, often = (sum(map(len, pronounce(word * times, language))) for times in (1, 300))
    assert often == 300 * once


def test_a_tone_is_dropped_but_the_same_letter_as_a_vowel_is_not():
    assert to_ipa(["ˈuoɜ", "1"], "cmn") == [["uo"], []]
    assert to_ipa(["ˈɜː"], "en-us") == [["ɜː"]]


@pytest.mark.parametrize("language", ["am", "ar", "be", "da", "et", "ga", "is", "ky", "lb", "lt", "om", "ta", "vi"])
def test_voices_that_leak_mnemonics_give_ipa(language):
    words = pronounce(" ".join(map(str, range(101))), language)
    assert len(words) > 90
    for phone in {phone for word in words for phone in word}:
        found = ipa.segments(phone)
        assert len(found) == 1 or {segment.manner for segment in found} == {"vowel"}


def test_timed_phones_are_the_pronunciation_and_tile_the_audio():
    text = "прежнему, мать"
    samples, rate, labels = synthesise(text, "rus", Speaker("m3"))
    first, second = pronounce(text, "rus")
    assert [label.symbol for label in labels] == ["sil", *first, "sil", *second, "sil"]
    assert [label.start for label in labels] == [0, *(label.end for label in labels[:-1])]
    assert labels[-1].end == pytest.approx(len(samples) / rate, abs=0.002)


def test_a_closure_belongs_to_its_stop():
    samples, rate, labels = synthesise("happy", "eng", Speaker("m3"))
    vowel, stop = labels[2:4]
    assert (vowel.symbol, stop.symbol) == ("æ", "p")
    boundary, window = int(stop.start * rate), int(0.02 * rate)
    assert np.abs(samples[boundary - window : boundary]).max() > 0.01
    assert np.abs(samples[boundary : boundary + window]).max() < 0.003


def test_speakers_differ_in_rate():
    slow, fast = (synthesise("one two three", "eng", Speaker(words_per_minute=rate)) for rate in (120, 240))
    assert len(slow.samples) > 1.5 * len(fast.samples)


def test_unspeakable_text_is_refused():
    with pytest.raises(TonelidError, match="xyz"):
        synthesise("hello", "xyz", Speaker())
    with pytest.raises(TonelidError, match="荷物"):
        synthesise("荷物", "jpn", Speaker())
