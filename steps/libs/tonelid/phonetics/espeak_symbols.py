"""espeak-ng's "IPA" as real IPA: it leaks its own ASCII mnemonics, tone numbers and whole rhymes."""

import re
import unicodedata
from functools import cache

from tonelid.phonetics.ipa_chart import CONSONANTS, RESPELLINGS, VOWELS

_TONAL = {"chr", "cmn", "hak", "my", "shn", "th", "vi", "yue"}
_MANDARIN = {"ts.": "ʈʂ", "s.": "ʂ", "i.": "ɨ", "i̪": "ɨ", "o-": "ɤ", "n^": "ɲ", "nɡ": "ŋ", "ər": "ɚ", "onɡ": "ʊŋ"}
_JYUTPING = {
    **{"b": "p", "d": "t", "ɡ": "k", "z": "ts", "c": "tsʰ", "nɡ": "ŋ", "aa": "aː", "a": "ɐ", "e": "ɛ", "o": "ɔ"},
    **{"ei": "ei", "ou": "ou", "oe": "œ", "eo": "ɵ", "eoi": "ɵy", "yu": "y", "inɡ": "ɪŋ", "unɡ": "ʊŋ"},
}
# What a language's voices mean by their own spellings. The longest match wins.
_SPELLINGS = {
    "cmn": _MANDARIN,
    "hak": _MANDARIN,
    "yue": _JYUTPING,
    "et": {"^": "ʲ"},
    "is": {"tl#": "tɬ", "#": "\u0325"},
    "ko": {"q": "k", "-": "\u0348"},
    "lv": {"`": ""},
    "mk": {"k^": "c"},
    "ru": {"y": "ɨ", "ɭ": "l"},
    "sv": {"sx": "ɧ"},
    "ta": {"ʲ": "j"},
    "te": {"ʲ": "j"},
    "vi": {"e-": "ɛ", "y": "ɨ", "kh": "x"},
}
_MNEMONICS = {
    **RESPELLINGS,
    **{"r.": "ɽ", 'u"': "ʉ", "?": "ʔ", "`": "ʼ", "[": "\u032a", "ε": "ɛ"},
    **{"A": "ɑ", "N": "ŋ", "S": "ʃ", "X": "χ", "Z": "ʒ"},
}
_SEPARATE_ASPIRATION = {"ko", "th"}  # these voices speak an aspirated stop as the stop and then h

_VOWEL = "".join(VOWELS)
_CONSONANT = "".join(CONSONANTS)
_MARK = "\u0300-\u035b\u02b0-\u02c1ːˤᵝ"
_STOP = re.compile("[ptkcq][ʃɕʂs]?")
# A diphthong, an affricate or one consonant. What lies between these is stress, tone or a leaked mnemonic.
_PHONE = re.compile(
    f"(?:[{_VOWEL}][{_MARK}]*)+|(?:[pbtdʈɖ][{_MARK}]*(?=[fvszʃʒʂʐɕʑɬ]))?[{_CONSONANT}][{_MARK}]*",
)


def to_ipa(names: list[str], voice: str) -> list[list[str]]:
    """The phones that each of a run of espeak's phonemes stands for.

    A name gives none if it is only a mark, or if it completes the phone before it.
    """
    language = voice.partition("-")[0]
    spelt = [_respell(name, language) for name in names]
    phones: list[list[str]] = []
    for name, text, following in zip(names, spelt, [*spelt[1:], ""], strict=False):
        previous = phones[-1] if phones else []
        if previous and text == "ʲ" and previous[-1][0] in CONSONANTS:
            previous[-1] = previous[-1].replace("ʲ", "") + text
            text = ""
        elif previous and text == "h" and language in _SEPARATE_ASPIRATION and _STOP.fullmatch(previous[-1]):
            previous[-1] += "ʰ"
            text = ""
        elif language == "yue" and name in ("p", "t", "k") and following[:1] in (*VOWELS, "w"):
            text += "ʰ"  # Jyutping's initial stops are aspirated, and its final ones are not
        phones.append([unicodedata.normalize("NFC", phone) for phone in _PHONE.findall("j" if text == "ʲ" else text)])
    return phones


@cache
def _respell(name: str, language: str) -> str:
    name = re.sub("[ˈˌ0-9\u0361]", "", name)
    if language in _TONAL:
        name = re.sub("(?<=.)ɜ+$", "", name)  # tone 3, converted as if it were a vowel
    table = _MNEMONICS | _SPELLINGS.get(language, {})
    name = re.sub("|".join(map(re.escape, sorted(table, key=len, reverse=True))), lambda match: table[match[0]], name)
    name = re.sub(r"[-.^#]", "", name)  # variants of a phone that only espeak tells apart
    name = re.sub(f"(?<=[{_CONSONANT}])h$", "ʰ", name)
    name = re.sub(r"^(.+)\1$", r"\1ː", name)  # a long phone is written twice
    return unicodedata.normalize("NFD", name).replace("c\u0327", "ç")
