"""One resolver for languages in options, manifests, annotation tiers, `evaluate` and `enroll`."""

import shutil
from pathlib import Path

import pytest

import tonelid
from recipe_helpers import table
from test_corrections import annotate, marked
from tonelid.data.language_resolver import LanguageResolver, make_label
from tonelid.data.languages import language_names
from tonelid.model.decision import parse_priors
from tonelid.model.storage import find_model, read_manifest

WORLD_NAMES = read_manifest(find_model("world"))["names"]
WORLD = LanguageResolver(WORLD_NAMES)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ("en-US en_us EN-gb zh-CN zh-HK cmn_hans_cn es_419 iw", "eng cmn yue spa heb"),
        ("Northern Sotho,English", "nso eng"),
        ("de northern sotho Central Kurdish en", "deu nso ckb eng"),
        (["Sepedi", "Panjabi", "Norwegian Bokmal", "spanish.caribbean"], "nso pan nob spa"),
        ("Yue Chinese", "yue"),
        ("tw nb arb swh", "twi nob ara swa"),
    ],
)
def test_lists_resolve(texts, expected):
    assert WORLD.resolve_labels(texts) == expected.split()


def test_every_stored_name_and_code_resolves_to_its_label():
    for label, names in WORLD_NAMES.items():
        for text in filter(None, names.values()):
            assert WORLD.resolve_labels(text) == [label]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("nn", "closest one is nob"),
        ("gsw", "closest one is deu"),
        ("ary", "closest one is ara"),
        ("en Swiss German", "closest one is deu"),
        ("Germn", "did you mean deu"),
        ("en Nothern Sotho", "did you mean nso"),
        ("Klingon", "tonelid languages"),
    ],
)
def test_error_points_to_nearest_language(text, hint):
    with pytest.raises(tonelid.TonelidError, match=hint) as error:
        WORLD.resolve_labels(text)
    assert len(str(error.value)) < 120


def test_varieties_of_a_model_stay_apart():
    resolver = LanguageResolver(language_names(["en-US", "en-GB", "spa", "es-MX", "cmn", "ladin"], {}))
    assert [resolver.find_label(text) for text in ("en_gb", "en", "es-AR", "es_mx", "yue", "lld")] == [
        "en-GB",
        None,
        "spa",
        "es-MX",
        None,
        "ladin",
    ]
    assert [resolver.find_label("spa.caribbean", keep_dialects=keep) for keep in (False, True)] == ["spa", None]


def test_new_labels_are_iso_codes_unless_they_are_the_users_own():
    texts = ["sq", "sq-AL", "Albanian", "Upper Sorbian", "ladin", "Mboshi", "robot"]
    assert list(map(make_label, texts)) == ["sqi", "sqi", "sqi", "hsb", "ladin", "Mboshi", "robot"]


def test_two_letter_code_falls_back_to_macrolanguage():
    assert [WORLD_NAMES[label]["iso639_1"] for label in ("twi", "nob", "cmn")] == ["ak", "no", "zh"]


def test_priors_may_name_languages_with_spaces():
    assert parse_priors("Northern Sotho=0.5 en=0.1,unknown = 0.2") == {"Northern Sotho": 0.5, "en": 0.1, "unknown": 0.2}


def test_policy_takes_shortlist_as_one_string(stored):
    decision = tonelid.Identifier(stored / "speech").identify(
        stored / "eng.flac", policy=tonelid.Policy(languages="zh en")
    )
    assert decision.probabilities.keys() == {"cmn", "eng", "unknown"}


def test_tier_labels_may_be_locales(tmp_path):
    annotate(tmp_path / "a.TextGrid", [(0, 1, "en-US"), (1, 2, "zh-CN"), (2, 3, "en_us"), (3, 4, "pt-BR")])
    assert marked(tmp_path / "a.wav", "eng", "pt-BR") == ["eng", "cmn", "eng", "pt-BR"]


def test_evaluate_resolves_locales(run_in_process):
    for label, clip in (("en-US", "eng"), ("en_us", "eng"), ("zh-CN", "cmn"), ("wuu", "cmn")):
        Path("data", label).mkdir(parents=True)
        shutil.copy(f"{clip}.flac", Path("data", label))
    assert "To test wuu as the model's cmn" in run_in_process("evaluate", "--output", "report", "data").stderr
    assert sorted(table(Path("report/data/test/utt2lang")).values()) == ["cmn", "eng", "eng", "wuu"]
