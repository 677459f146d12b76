"""The type and the allowed values of each setting. Defaults and meanings are in conf/default.conf."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from tonelid.errors import TonelidError
from tonelid.recipe_files import preparer_scripts

FULL = "full"  # among the class sets: the phones as they are
MOST_HOURS = 100_000


class Range(NamedTuple):
    low: float
    high: float


Words = tuple[str, ...]
Count = Annotated[int, Range(1, 100)]
Order = Annotated[int, Range(1, 5)]
Minutes = Annotated[float, Range(0.1, 100_000)]


@dataclass(frozen=True)
class Settings:
    nj: Annotated[int, Range(0, 10_000)]
    cmd: str
    device: Literal["cpu", "cuda"]

    corpus: str
    corpus_dir: str
    corpus_languages: Words
    allow_missing: bool
    channels: Literal["auto", "first", "second", "both", "mix"]
    turns: str
    max_hours: Annotated[float, Range(0.01, MOST_HOURS)]
    max_test_hours: Annotated[float, Range(0.01, MOST_HOURS)]
    targets: Words
    non_targets: Words
    unseen: Words
    fold: Annotated[int, Range(0, 99)]
    folds: Annotated[int, Range(1, 100)]
    inner_folds: Annotated[int, Range(2, 20)]
    trial_seconds: tuple[Annotated[int, Range(1, 600)], ...]
    test_last: Annotated[int, Range(0, 100_000)]
    test_trials: Words
    one_trial_each: bool
    chunk_minutes: Minutes
    demo_minutes: Annotated[float, Range(0.5, 600)]
    input: Literal["speech", "transcripts"]
    alphabet: str
    tiers: str
    phones_per_second: Annotated[float, Range(1, 100)]
    streams: Words
    max_pause: Annotated[float, Range(0.01, 1000)]

    encoder: str
    encoder_layer: Annotated[int, Range(0, 64)]
    background: str
    scout: str
    encoder_dimensions: Annotated[int, Range(2, 384)]
    telephone_share: Annotated[float, Range(0, 1)]
    degraded_share: Annotated[float, Range(0, 1)]
    mfcc_high_hz: Annotated[float, Range(2000, 8000)]
    f0_min_hz: Annotated[float, Range(40, 200)]
    f0_max_hz: Annotated[float, Range(250, 1000)]

    recognisers: Words
    phone_states: Annotated[int, Range(2, 5)]
    phone_gaussians: Count
    broad_classes: str
    broad_gaussians: Count
    self_trained_units: Annotated[int, Range(3, 200)]
    hmm_iterations: Count
    recogniser_minutes: Minutes
    insertion_penalty: Annotated[float, Range(-100, 100)]

    class_sets: Words
    articulatory: Words

    order: Order
    orders: tuple[Order, ...]
    hmm_lm_states: Count
    interpolate: bool
    discountings: tuple[Literal["wb", "gt", "linear", "absolute", "kn"], ...]
    language_table: str

    min_voiced_ms: Annotated[int, Range(20, 1000)]
    pitch_c1: Annotated[float, Range(0, 0.99)]
    pitch_c2: Annotated[float, Range(1.01, 100)]
    pitch_median: Annotated[int, Range(1, 51)]
    pitch_gmm_per: Literal["language", "class"]
    pitch_gaussians: Count
    embedding_shrinkage: Annotated[float, Range(0.01, 1)]
    shared_corpora: Words
    left_out_corpus: str

    large_encoder: str
    cascade_loss: Annotated[float, Range(0, 1)]
    corpus_weights: Words
    unfamiliar_scale: Annotated[float, Range(0.01, 1)]
    unknown_prior: Annotated[float, Range(0.001, 0.999)]
    gate_certainty: Annotated[float, Range(0.5, 1)]

    error_rates: tuple[Annotated[float, Range(0.001, 0.9)], ...]

    final_model: Literal["auto", "true", "false"]

    corpus_dirs: Mapping[str, str]  # the settings <corpus>_dir, which any preparer in local/ has

    def uses(self, language: str | None) -> bool:
        """Whether a language of the corpus has a role."""
        return not self.targets or language in self.targets + self.non_targets + self.unseen

    @property
    def corpora(self) -> Words:
        return tuple(dict.fromkeys(split_words(self.corpus)))

    @property
    def corpus_shares(self) -> dict[str, float]:
        return {name: float(share) for name, _, share in (word.partition(":") for word in self.corpus_weights)}

    def path_of(self, corpus: str) -> str:
        """Where a corpus is; empty if no setting says."""
        own = self.corpus_dirs.get(f"{corpus}_dir", "")
        return (self.corpus_dir or own) if len(self.corpora) == 1 else own

    def why_missing(self, corpus: str) -> str:
        """Empty if the corpus is there."""
        path = self.path_of(corpus)
        if corpus == "demo" or (path and Path(path).exists()):
            return ""
        own = f"{corpus}_dir"
        if path:
            return f"setting {'corpus_dir' if path == self.corpus_dir else own}: {path} does not exist"
        return f"the corpus {corpus} needs --{'corpus-dir' if len(self.corpora) == 1 else own.replace('_', '-')}"

    def has_corpus(self, corpus: str) -> bool:
        return not self.why_missing(corpus)

    def languages_from(self, corpus: str) -> set[str]:
        """Those that a corpus is limited to, if any."""
        return {word.partition(":")[2] for word in self.corpus_languages if word.startswith(f"{corpus}:")}

    def most_test_trials(self, language: str) -> int | None:
        counts = {name: int(count) for name, _, count in (word.rpartition(":") for word in self.test_trials)}
        return counts.get(language, counts.get(""))

    def __post_init__(self) -> None:
        if self.fold >= self.folds:
            raise TonelidError(f"setting fold={self.fold} must be below folds={self.folds}")
        for name in ("cmd", "corpus", "encoder", "class_sets", "trial_seconds", "recognisers", "streams"):
            if not getattr(self, name):
                raise TonelidError(f"setting {name} must not be empty")
        if not self.corpora:
            raise TonelidError("setting corpus must not be empty")
        for name, form, example in (
            ("test_trials", r"(.+:)?[1-9][0-9]{0,8}", "60 or eng:120"),
            ("corpus_weights", r"\w+:[0-9]*\.?[0-9]+", "fleurs:0.1"),
            ("corpus_languages", r"\w+:.+", "ogi22:yue"),
        ):
            if wrong := [word for word in getattr(self, name) if not re.fullmatch(form, word)]:
                raise TonelidError(f"setting {name}: expected words such as {example}, found {wrong[0]!r}")
        if "wb" not in self.discountings:
            raise TonelidError("setting discountings must include wb")


_TYPES = {name: kind for name, kind in get_type_hints(Settings, include_extras=True).items() if name != "corpus_dirs"}


def parse_value(name: str, text: str, place: str) -> Any:
    """The typed value of one setting; `place` says where the user wrote it."""
    if name not in _TYPES:
        if name.endswith("_dir") and name.removesuffix("_dir") in preparer_scripts():
            return text
        hint = "".join(f"; did you mean {close}?" for close in get_close_matches(name, _TYPES, n=1))
        raise TonelidError(f"{place}: unknown setting {name}{hint}")
    try:
        return _convert(text, _TYPES[name])
    except ValueError as error:
        raise TonelidError(f"{place}: setting {name}={text!r} {error}") from None


def parse_settings(texts: Mapping[str, str], place: str) -> Settings:
    if missing := _TYPES.keys() - texts.keys():
        raise TonelidError(f"{place}: no value for the setting {min(missing)}")
    values = {name: parse_value(name, text, place) for name, text in texts.items()}
    return Settings(**{name: values.pop(name) for name in _TYPES}, corpus_dirs=values)


def split_words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)


def _convert(text: str, kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is tuple:
        return tuple(dict.fromkeys(_convert(word, arguments[0]) for word in split_words(text)))
    if origin is Annotated:
        number, (low, high) = arguments
        try:
            if low <= (value := number(text)) <= high:
                return value
        except ValueError:
            pass
        raise ValueError(f"must be a {'whole ' if number is int else ''}number from {low} to {high}")
    if origin is Literal:
        if text not in arguments:
            raise ValueError(f"must be one of: {', '.join(arguments)}")
        return text
    if kind is bool:
        return _convert(text.lower(), Literal["true", "false"]) == "true"
    return text
