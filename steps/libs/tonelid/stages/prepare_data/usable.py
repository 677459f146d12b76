"""Stage 0: what can be used of a prepared corpus."""

from bisect import bisect_left
from dataclasses import replace
from pathlib import Path

from tonelid.corpus.parts import parts_in
from tonelid.data.annotations.labels import CTM_NAME, SILENCE, Label, read_ctm, squeeze_pauses
from tonelid.data.datadir import Utterance, read_data_dir
from tonelid.errors import TonelidError, note
from tonelid.experiment.work import Work
from tonelid.files import write_lines
from tonelid.settings import Settings
from tonelid.stages.prepare_data.measuring import measured_utterances

_SKIPS_SHOWN = 10

Labels = dict[str, list[Label]]  # by recording


def usable_parts(work: Work, laid_out: bool = False) -> tuple[dict[str, list[Utterance]], dict[str, Labels], list[str]]:
    """Each part's utterances and labels, and notes for the user. Transcripts may be `laid_out` on timelines already."""
    parts, labels, skipped, damaged = {}, {}, [], []
    for part in parts_in(work.prepared):
        faults: dict[str, str] = {}
        if work.settings.input == "speech":
            parts[part.name], faults, warnings = measured_utterances(work, part)
            labels[part.name] = read_ctm(part / CTM_NAME) if (part / CTM_NAME).exists() else {}
            damaged += [f"{name} {warning}" for name, warning in warnings.items()]
        elif laid_out and not (part / "wav.scp").exists():
            parts[part.name], labels[part.name] = read_data_dir(part), read_ctm(part / CTM_NAME)
        else:
            parts[part.name], labels[part.name], faults = read_transcribed(part, work.settings)
        skipped += [f"{name} {reason}" for name, reason in faults.items()]
    write_lines(work.skipped, skipped)
    write_lines(work.damaged, damaged)
    for line in skipped[:_SKIPS_SHOWN]:
        note(f"skipped {line.replace(' ', ': ', 1)}")
    notes = [f"Skipped {len(skipped)} unusable utterances, listed in data/skipped."] if skipped else []
    notes += [f"Using what decodes of {len(damaged)} damaged utterances, listed in data/damaged."] if damaged else []
    return parts, labels, notes


def read_transcribed(part: Path, settings: Settings) -> tuple[list[Utterance], Labels, dict[str, str]]:
    """Each utterance on a timeline of its own, with its pauses cut short; its labels; and why others are unusable."""
    if not (part / CTM_NAME).exists():
        raise TonelidError(f"setting input=transcripts: the corpus {settings.corpus} has no timed labels ({CTM_NAME})")
    recordings = read_ctm(part / CTM_NAME)
    utterances, labels, faults = [], {}, {}
    for utterance in filter(lambda one: settings.uses(one.language) or part.name == "test", read_data_dir(part)):
        own = recordings.get(utterance.recording, [])
        bounds = (utterance.start, utterance.end or float("inf"))
        first, last = (bisect_left(own, time, key=lambda label: (label.start + label.end) / 2) for time in bounds)
        own = squeeze_pauses(own[first:last], settings.max_pause)
        if all(label.symbol == SILENCE for label in own) or not own[-1].end:
            faults[utterance.id] = "no phones"
            continue
        labels[utterance.id] = own
        alone = replace(utterance, recording=utterance.id, source=None, channel=None)
        utterances.append(replace(alone, start=0.0, end=None, duration=own[-1].end))
    return utterances, labels, faults
