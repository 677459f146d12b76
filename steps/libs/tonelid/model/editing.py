"""New models from a packed one, with a language added, given more speech, or dropped. No old audio is needed."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tonelid.audio.sources import Source, is_single_source
from tonelid.backend.paper import PAPER_SYSTEMS
from tonelid.backend.task import NO_SPEECH, UNKNOWN, Task
from tonelid.conf import read_conf
from tonelid.data.annotations.language_turns import LanguageTurns
from tonelid.data.language_resolver import make_label
from tonelid.data.languages import Language, describe, language_names, read_language_table
from tonelid.errors import TonelidError, note
from tonelid.features.extracted import Features
from tonelid.model.decision import Policy
from tonelid.model.enrolment_speech import hear_language
from tonelid.model.identifier import Identifier
from tonelid.model.paper_systems import paper_systems
from tonelid.model.speech_model import HARD_GATE, SpeechModel
from tonelid.model.storage import check_absent, create_model_directory, write_manifest
from tonelid.recipe_files import default_conf

PathLike = str | os.PathLike[str]

_LEAST_SECONDS = 10
_ADVISED_SECONDS = 120
_ASSUMED_MINUTES = 5  # of a language in an older model, which does not say
_MIN_MISMATCH_PROBABILITY = 0.9


def enroll(identifier: Identifier, language: str, files: Iterable[Source], output: PathLike, threads: int = 1) -> str:
    """Write a model with this speech of a target, new or not, and return its label.

    Of a recording with languages marked beside it, only that language's intervals are used.
    Files that are unreadable or hold no speech are named and skipped.
    """
    model = identifier.speech_model
    language = _label(model, language)
    _check_output(identifier, Path(output))
    table = read_language_table(read_conf(default_conf())["language_table"])
    annotations = LanguageTurns([*model.names, language], table)
    speech = hear_language(model, language, [files] if is_single_source(files) else files, annotations, threads)
    _check_amount(sum(one.seconds for one in speech), is_new=language not in model.names)
    _warn_of_other_language(model, language, speech)
    task = _with_target(model.task, language, describe(language, table))
    _write(identifier, Path(output), task, language_names([language], table), speech)
    return language


def _label(model: SpeechModel, language: str) -> str:
    matches = model.resolver.find_matches(language, keep_dialects=True)
    if len(matches) > 1:
        raise TonelidError(f"{language} could be {' or '.join(matches)}; give one of those, or a new label")
    if matches:
        return matches[0]
    label = make_label(language)
    if model.resolver.find_varieties(label):  # a new region or dialect of one of the model's languages
        label = language
    if label.split() != [label] or label in (UNKNOWN, NO_SPEECH):
        raise TonelidError(
            f"{language!r} cannot be a language's label: give an ISO 639 code or name, "
            f"or one word other than {UNKNOWN} and {NO_SPEECH}"
        )
    return label


def _warn_of_other_language(model: SpeechModel, language: str, speech: Sequence[Features]) -> None:
    """Warn if the model confidently identifies most of `speech` as one language other than `language`."""
    policy = Policy(languages=model.task.languages)
    seconds: dict[str, float] = defaultdict(float)
    for features in speech:
        decision = model.decide(features, "fused", policy)
        is_other = decision.language not in (language, UNKNOWN)
        if is_other and decision.probabilities[decision.language] >= _MIN_MISMATCH_PROBABILITY:
            seconds[decision.language] += features.seconds
    total_seconds = sum(features.seconds for features in speech)
    for other, other_seconds in seconds.items():
        if 2 * other_seconds >= total_seconds:
            note(
                f"warning: the model confidently identifies {other_seconds / total_seconds:.0%} of this speech as "
                f"{other} ({model.name_of(other)}); if it is not {language}, the new model will confuse the two"
            )


def _with_target(old: Task, language: str, row: Language) -> Task:
    if language in old.targets:
        return old
    # A model without a gate has no pitch GMM, so the new target must not open one.
    tonal = {**old.tonal, language: old.tonal.get(language, row.tonal) if old.has_gate else None}
    rhythm = {**old.rhythm, language: old.rhythm.get(language, row.rhythm)}
    return Task((*old.targets, language), tuple(label for label in old.non_targets if label != language), tonal, rhythm)


def keep_languages(identifier: Identifier, languages: Sequence[str], output: PathLike) -> None:
    """Write a model whose targets are just these. It answers `unknown` for the others that it knew."""
    model = identifier.speech_model
    old, targets = model.task, tuple(model.resolver.resolve_labels(languages))
    if not targets:
        raise TonelidError("name at least one language to keep")
    _check_output(identifier, Path(output))
    task = replace(old, targets=targets, non_targets=tuple(label for label in old.languages if label not in targets))
    if task.has_gate and not old.has_gate:
        task = replace(task, tonal=dict.fromkeys(task.languages))
    _write(identifier, Path(output), task, {}, [])


def _check_output(identifier: Identifier, output: Path) -> None:
    check_absent(output)
    if output.resolve().is_relative_to(identifier.folder.resolve()):
        raise TonelidError(f"{output} is inside the model; give a directory beside it")


def _check_amount(seconds: float, is_new: bool) -> None:
    if not seconds or (is_new and seconds < _LEAST_SECONDS):
        needed = f"; a language needs {_LEAST_SECONDS} s at the very least" if is_new else ""
        raise TonelidError(f"found {seconds:.1f} s of speech{needed}")
    if is_new and seconds < _ADVISED_SECONDS:
        note(f"only {seconds:.0f} s of speech; a few minutes from several speakers works much better")


def _write(identifier: Identifier, output: Path, task: Task, new: Mapping[str, Any], speech: list[Features]) -> None:
    """`new` has the names of the language that `speech` is in, if there is one."""
    model, options = identifier.speech_model, {}
    training = dict(model.manifest.get("training", {}))
    # Minutes so far, or None if the model does not say.
    had = {one: training.get(one, {}).get("minutes") if one in model.names else 0 for one in new}
    with create_model_directory(output) as folder:
        shutil.copytree(identifier.folder, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for name, old in model.streams.items():
            stream = type(old)(folder, model.task, model.extractor, old.options)
            for language, minutes in had.items():
                stream.enrol(language, speech, 60 * (_ASSUMED_MINUTES if minutes is None else minutes))
            stream.save(task)
            options[name] = stream.options
        gone = (PAPER_SYSTEMS.keys() - paper_systems(task, options)) | (set() if task.has_gate else {HARD_GATE})
        systems = [name for name in model.systems if name not in gone]
        changes: dict[str, Any] = {"names": dict(new) | model.names, "streams": options, "systems": systems}
        changes["unknown_prior"] = model.unknown_prior_with(task.targets)
        gained = sum(one.seconds for one in speech) / 60
        # The language's held-out recall goes, since it was measured without this speech.
        changes["training"] = training | {
            one: {"minutes": round(old + gained, 2)} for one, old in had.items() if old is not None
        }
        write_manifest(folder, identifier.manifest | asdict(task) | changes)
