"""Stage 0: give each language its role, and keep the speakers of training and test apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tonelid.backend.task import NO_SPEECH, UNKNOWN
from tonelid.corpus.parts import read_remarks
from tonelid.data.datadir import Utterance
from tonelid.data.folds import languages_sharing_speakers
from tonelid.data.languages import lookalike_labels
from tonelid.data.selection import capped
from tonelid.errors import TonelidError, note
from tonelid.experiment.work import Work
from tonelid.files import write_json
from tonelid.settings import Settings
from tonelid.stages.prepare_data.choice import outer_folds, read_early_folds
from tonelid.stages.prepare_data.sets import write_split, write_trials_of
from tonelid.stages.prepare_data.usable import usable_parts

_LEAST_TRAINING_SECONDS = 5
_PART_SECONDS = 15
_FEW_SPEAKERS = 5


def split(work: Work) -> None:
    settings = work.settings
    parts, labels, notes = usable_parts(work)
    tests = settings.folds > 1
    pools: list[str] = [name for name in ("all", "train") if name in parts]
    targets, non_targets = _roles(settings, [utterance for name in pools for utterance in parts[name]])
    trained = {*targets, *non_targets}
    if absent := [language for language in settings.targets + settings.non_targets if language not in trained]:
        notes.append(f"Running on the languages that remain; there is no training data for: {' '.join(absent)}.")
    for name in pools:
        uncut = {utterance.id for utterance in parts[name]}
        parts[name] = _with_long_recordings_cut(parts[name], 2 * (settings.folds if tests else settings.inner_folds))
        if cut := sorted({str(utterance.language) for utterance in parts[name] if utterance.id not in uncut}):
            notes.append(f"Few recordings, so they were cut into utterances of 15 to 30 s: {' '.join(cut)}.")
    _check_amounts(trained, [utterance for name in pools for utterance in parts[name]], "")
    train, test = parts.setdefault("train", []), parts.setdefault("test", [])
    if shared := sorted({utt.speaker for utt in train} & {utt.speaker for utt in test}):
        notes.append(
            f"{len(shared)} speakers, such as {shared[0]}, are in both train and test, which flatters results."
        )
    everything = parts.pop("all", [])
    folds = _folds(work, everything)
    train += [utterance for utterance in everything if folds[utterance.id] != settings.fold]
    left_out = [utterance for utterance in everything if folds[utterance.id] == settings.fold]
    test += left_out if settings.test_last else _capped(left_out, "max_test_hours", settings.max_test_hours, notes)
    if shared := languages_sharing_speakers(everything, folds):
        notes.append(f"Only one speaker, who is in both training and test, so expect worse: {' '.join(shared)}.")
    for name in parts.keys() - {"test"}:
        parts[name] = [utterance for utterance in parts[name] if utterance.language in trained]
    parts["train"] = _capped(parts["train"], "max_hours", settings.max_hours, notes)
    _check_amounts(trained, parts["train"], " left for training")
    voices = Counter(language for language, _ in {(str(utt.language), utt.speaker) for utt in parts["train"]})
    if few := sorted(language for language, count in voices.items() if count < _FEW_SPEAKERS):
        notes.append(
            f"Fewer than {_FEW_SPEAKERS} training speakers, so the model may learn the voice or the microphone "
            f"instead of the language: {' '.join(few)}."
        )
    if alone := sorted(language for language, count in voices.items() if count == 1):
        notes.append(
            f"One training speaker, so calibration hears no new voice and will be too sure: {' '.join(alone)}."
        )
    if not parts["test"] and not tests:
        del parts["test"]
    elif not parts["test"]:
        raise TonelidError(f"nothing is left to test on in fold {settings.fold}; try another --fold, or fewer --folds")
    tested = {str(utterance.language) for utterance in parts.get("test", ())}
    if tested and (untested := sorted(trained - tested)):
        notes.append(f"No test speech in this fold for: {' '.join(untested)}.")

    common = labels.get("all", {})
    sets = {name: write_split(work, name, parts[name], common | labels.get(name, {})) for name in sorted(parts)}
    for name in sets.setdefault("test", {}):
        counts = Counter(write_trials_of(work, name, targets).values())
        few = [one for one in sorted(tested) if counts[one] < (settings.most_test_trials(one) or 0)]
        if few and sets["test"][name]:
            short = ", ".join(f"{one} {counts[one]}" for one in few)
            notes.append(f"{name} has fewer trials than test_trials asks for: {short}.")
    roles = {"targets": targets, "non_targets": non_targets, "unseen": sorted(tested - trained)}
    write_json(work.task_file, roles | {"test_sets": sets["test"], "notes": read_remarks(work.prepared) + notes})
    for message in notes:
        note(message)
    for name in sorted(parts, reverse=True):
        seconds, speakers = _seconds(parts[name]), len({utterance.speaker for utterance in parts[name]})
        amounts = f"{len(seconds)} languages, {sum(seconds.values()) / 60:.1f} min"
        print(f"{name}: {len(parts[name])} utterances, {speakers} speakers, {amounts}")


def _capped(utterances: list[Utterance], setting: str, hours: float, notes: list[str]) -> list[Utterance]:
    if ample := sorted(name for name, total in _seconds(utterances).items() if total > hours * 3600):
        notes.append(f"Using only {setting}={hours:g} of: {' '.join(ample)}.")
        return capped(utterances, hours)
    return utterances


def _folds(work: Work, utterances: Sequence[Utterance]) -> dict[str, int]:
    """A large corpus keeps those that it was chosen by. The parts of a recording that was cut have its fold."""
    early = read_early_folds(work)
    folds = {one.id: early[name] for one in utterances for name in (one.id.rpartition("-")[0], one.id) if name in early}
    return folds | outer_folds(work.settings, [one for one in utterances if one.id not in folds])


def _seconds(utterances: Iterable[Utterance]) -> dict[str, float]:
    seconds: dict[str, float] = {}
    for utterance in utterances:
        language = str(utterance.language)
        seconds[language] = seconds.get(language, 0) + (utterance.duration or 0)
    return seconds


def _roles(settings: Settings, utterances: Sequence[Utterance]) -> tuple[list[str], list[str]]:
    present = sorted(_seconds(utterances))
    for name in () if settings.allow_missing else ("targets", "non_targets"):
        if absent := [language for language in getattr(settings, name) if language not in present]:
            raise TonelidError(
                f"setting {name}: the corpus has no usable training data for {' '.join(absent)}; "
                "give --targets and --non-targets with the corpus's own labels"
            )
    roles = Counter([*settings.targets, *settings.non_targets, *settings.unseen])
    if twice := [language for language, count in roles.items() if count > 1]:
        raise TonelidError(f"{twice[0]} is in more than one of the settings targets, non_targets and unseen")
    wanted = settings.targets or [language for language in present if language not in roles]
    targets = [language for language in wanted if language in present]
    non_targets = [language for language in settings.non_targets if language in present]
    trained = [*targets, *non_targets]
    if not targets or len(trained) < 2:
        raise TonelidError(f"two languages are needed, one of them a target; found: {' '.join(trained) or 'none'}")
    if reserved := {UNKNOWN, NO_SPEECH}.intersection(trained):
        raise TonelidError(
            f"{min(reserved)} is one of tonelid's answers; give that language another label, such as other"
        )
    for lookalikes in lookalike_labels(present):
        note(f"the labels {', '.join(lookalikes)} look like one language, but are kept apart; use one label if it is")
    return targets, non_targets


def _with_long_recordings_cut(utterances: Sequence[Utterance], enough: int) -> list[Utterance]:
    """A language with only a few long recordings has them cut by time, so that every fold can have some."""
    counts = Counter(utterance.language for utterance in utterances)
    result = []
    for utterance in utterances:
        duration = utterance.duration or 0
        parts = int(duration // _PART_SECONDS)
        if counts[utterance.language] >= enough or parts < 2:
            result.append(utterance)
            continue
        length = int(duration / parts * 1000) / 1000
        for index in range(parts):
            start = utterance.start + index * length
            name = f"{utterance.id}-{index:04}"
            result.append(replace(utterance, id=name, start=start, end=start + length, duration=length, text=None))
    return result


def _check_amounts(languages: Iterable[str], utterances: Sequence[Utterance], when: str) -> None:
    counts, seconds = Counter(utterance.language for utterance in utterances), _seconds(utterances)
    for language in sorted(languages):
        if counts[language] < 2 or seconds[language] < _LEAST_TRAINING_SECONDS:
            raise TonelidError(
                f"the language {language} has {counts[language]} usable clip(s){when}, "
                f"{seconds.get(language, 0):.1f} s in all; training needs two clips and {_LEAST_TRAINING_SECONDS} s "
                "at the very least. Add more, or leave it out of --targets"
            )
