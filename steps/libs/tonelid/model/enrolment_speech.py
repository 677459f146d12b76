"""The speech of one language in the files that `enroll` is given."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tonelid.arrays import Floats
from tonelid.audio.recording import Recording
from tonelid.audio.sources import NormalizedSource, copy_source
from tonelid.audio.spans import SpanReader
from tonelid.data.annotations.language_turns import SUFFIXES, LanguageTurn, LanguageTurns, recording_of
from tonelid.errors import TonelidError, note
from tonelid.features.extracted import Features
from tonelid.model.speech_model import SpeechModel

_Turns = list[LanguageTurn] | None  # None for a recording that is all in the language


def hear_language(
    model: SpeechModel, language: str, sources: Iterable[Any], annotations: LanguageTurns, threads: int
) -> list[Features]:
    """Each recording, or each of its intervals in the language. Those that give none are named and skipped."""

    def hear(source: NormalizedSource, turns: _Turns) -> list[Features]:
        extractor, needs = model.extractor, model.needs()
        recording = Recording(*source)
        try:
            parts = _parts(recording, turns and [turn for turn in turns if turn.language == language])
            heard = [extractor.for_fitting(extractor.frontend.passages(part), needs) for part in parts]
            if not any(one.seconds for one in heard):
                raise TonelidError(
                    f"{recording.name}: no speech" + ("" if turns is None else f" is marked as {language}")
                )
        except TonelidError as error:
            note(f"skipped {error}")
            return []
        return [extractor.decode(one, needs) for one in heard if one.seconds]

    normalized = list(map(copy_source, sources))
    files = _recordings([source.content for source in normalized if isinstance(source.content, Path)], annotations)
    _report_annotations(language, files, annotations)
    jobs = [(NormalizedSource(path), turns) for path, turns in files.items()]
    jobs += [(source, None) for source in normalized if not isinstance(source.content, Path)]
    with ThreadPoolExecutor(threads) as pool:
        return [one for heard in pool.map(lambda job: hear(*job), jobs) for one in heard]


def _recordings(files: Iterable[Path], annotations: LanguageTurns) -> dict[Path, _Turns]:
    """Each once, though a shell's * names both it and its annotation file. One that is named wins over any other."""
    named: dict[Path, _Turns] = {}
    recordings = []
    for file in files:
        if file.suffix not in SUFFIXES:
            recordings.append(file)
            continue
        audio = recording_of(file)
        if (turns := annotations.read(file, audio)) is not None:
            recordings.append(audio)
            named[audio.absolute()] = turns
        elif file not in annotations.unedited_paths:
            note(f"skipped {file}: it names no languages")
    once = {file.absolute(): file for file in recordings}
    return {file: named[key] if key in named else annotations.beside(file) for key, file in once.items()}


def _report_annotations(language: str, files: dict[Path, _Turns], annotations: LanguageTurns) -> None:
    if notice := annotations.describe_unedited():
        note(notice)
    if mixed := [path for path, turns in files.items() if any(turn.language != language for turn in turns or ())]:
        note(
            f"in {len(mixed)} recording(s), such as {mixed[0]}, the annotation file marks languages other than "
            f"{language}; those intervals are not used"
        )


def _parts(recording: Recording, turns: _Turns) -> Iterator[Iterable[Floats]]:
    """The blocks of each part. Use up one part before asking for the next."""
    warning = None
    if turns is None:
        yield recording
        warning = recording.warning
    else:
        for channel in dict.fromkeys(turn.channel for turn in turns):
            reader = SpanReader(recording.reopen(channel))
            yield from (reader.read_span(turn.start, turn.end) for turn in turns if turn.channel == channel)
            warning = reader.recording.warning
    if warning:
        note(f"warning: {recording.name}: {warning}")
