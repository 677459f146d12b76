"""The IPA chart as data: what each letter and mark says about articulation.

panphon's binary features give neither the chart's places nor its seven heights, and it lacks ʡ, ʜ, ʢ, ⱱ and ɚ.
"""

Articulation = dict[str, str]

# Each cell is place:letters, with the voiceless letter first and - for a gap.
_CONSONANTS = {
    "manner=plosive": "bilabial:pb alveolar:td retroflex:ʈɖ alveolopalatal:ȶȡ palatal:cɟ velar:kɡ uvular:qɢ "
    "pharyngeal:ʡ- glottal:ʔ-",
    "manner=plosive airstream=implosive": "bilabial:ƥɓ alveolar:ƭɗ retroflex:-ᶑ palatal:ƈʄ velar:ƙɠ uvular:ʠʛ",
    "manner=plosive airstream=click": "bilabial:ʘ- dental:ǀ- postalveolar:ǃ- palatal:ǂ-",
    "manner=plosive airstream=click laterality=lateral": "alveolar:ǁ-",
    "manner=nasal nasality=nasal": "bilabial:-m labiodental:-ɱ alveolar:-n retroflex:-ɳ alveolopalatal:-ȵ palatal:-ɲ "
    "velar:-ŋ uvular:-ɴ",
    "manner=trill": "bilabial:-ʙ alveolar:-r uvular:-ʀ",
    "manner=tap": "labiodental:-ⱱ alveolar:-ɾ retroflex:-ɽ",
    "manner=tap laterality=lateral": "alveolar:-ɺ",
    "manner=fricative": "bilabial:ɸβ labiodental:fv dental:θð alveolar:sz postalveolar:ʃʒ retroflex:ʂʐ "
    "alveolopalatal:ɕʑ palatal:çʝ velar:xɣ velar:ɧ- labiovelar:ʍ- uvular:χʁ pharyngeal:ħʕ pharyngeal:ʜʢ glottal:hɦ",
    "manner=fricative laterality=lateral": "alveolar:ɬɮ retroflex:ꞎ-",
    "manner=approximant": "labiodental:-ʋ alveolar:-ɹ retroflex:-ɻ palatal:-j velar:-ɰ labiovelar:-w",
    "manner=approximant secondary=labialised": "palatal:-ɥ",
    "manner=approximant laterality=lateral": "alveolar:-l retroflex:-ɭ alveolopalatal:-ȴ palatal:-ʎ velar:-ʟ",
    "manner=approximant laterality=lateral secondary=velarised": "alveolar:-ɫ",
}

# Each cell is backness:letters, with the unrounded letter first.
_VOWELS = {
    "height=close": "front:iy central:ɨʉ back:ɯu central:ɿʮ central:ʅʯ",
    "height=near-close": "front:ɪʏ central:ᵻᵿ back:-ʊ",
    "height=close-mid": "front:eø central:ɘɵ back:ɤo",
    "height=mid": "central:ə- central:ɚ-",
    "height=open-mid": "front:ɛœ central:ɜɞ central:ɝ- back:ʌɔ",
    "height=near-open": "front:æ- central:ɐ-",
    "height=open": "front:aɶ back:ɑɒ",
}

_MARKS = {
    "length=long": "ːˑ",
    "nasality=nasal": "\u0303",
    "voicing=voiceless": "\u0325\u030a",
    "voicing=voiced": "\u032c",
    "aspiration=aspirated": "ʰʱ",
    "phonation=breathy": "\u0324",
    "phonation=creaky": "\u0330ˀ",
    "airstream=ejective": "ʼ",
    "syllabicity=syllabic": "\u0329\u030d",
    "syllabicity=nonsyllabic": "\u032f\u0311",
    "secondary=labialised": "ʷᵝᶣ",
    "secondary=palatalised": "ʲ",
    "secondary=velarised": "ˠ\u0334",
    "secondary=pharyngealised": "ˤˁ",
    # Finer than any feature here: advanced, retracted, centralised, more or less rounded, tongue root,
    # apical, laminal, linguolabial, extra-short, tense, lax, and the kinds of release.
    "": "\u031f\u0320˖˗\u0308\u033d\u0339\u031c\u0318\u0319\u033a\u033b\u033c\u0306\u0348\u0349ˡⁿᵐᵑᵊˢᶻˣᶿʳʴ",
}

# Marks that stand before their letter.
_PREFIXES = {
    "nasality=prenasalised": "ⁿᵐᵑᶬᶮᶯᶰ",
    "aspiration=aspirated": "ʰʱ",
    "phonation=creaky": "ˀ",
    "voicing=voiced": "ᶢ",
    "": "ᵏ",
}

# Marks whose effect depends on their letter.
DENTAL, RHOTIC, UNRELEASED = "\u032a", "˞", "\u031a"
RAISED, LOWERED = "\u031d˔", "\u031e˕"
TIES = "\u0361\u035c"
TONE_ACCENTS = "\u0300\u0301\u0302\u0304\u030b\u030c\u030f\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"

# Stress, tone and boundaries, which belong to no one segment.
PROSODY = "ˈˌ˥˦˧˨˩⁰¹²³⁴⁵⁶⁷⁸⁹ꜛꜜ↗↘.‿"

RESPELLINGS = {"g": "ɡ", ":": "ː", "ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"}


def _features(text: str) -> Articulation:
    return dict(pair.split("=") for pair in text.split())


def _letters(chart: dict[str, str], column: str, contrast: str, values: tuple[str, str]) -> dict[str, Articulation]:
    return {
        letter: {**_features(row), column: position, contrast: value}
        for row, cells in chart.items()
        for position, letters in (cell.split(":") for cell in cells.split())
        for letter, value in zip(letters, values, strict=True)
        if letter != "-"
    }


CONSONANTS = _letters(_CONSONANTS, "place", "voicing", ("voiceless", "voiced"))
VOWELS = _letters(_VOWELS, "backness", "rounding", ("unrounded", "rounded"))
MARKS = {mark: _features(effect) for effect, marks in _MARKS.items() for mark in marks}
PREFIXES = {mark: _features(effect) for effect, marks in _PREFIXES.items() for mark in marks}
