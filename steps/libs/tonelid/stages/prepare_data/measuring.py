"""Stage 0: decode a batch's recordings, to learn each utterance's length or its fault."""

import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.audio.mp3_length import mp3_length
from tonelid.corpus.parts import wav_scp_value
from tonelid.data.datadir import Utterance, is_command, read_data_dir
from tonelid.data.utterance_audio import AudioReader
from tonelid.errors import TonelidError
from tonelid.experiment.work import Work
from tonelid.files import read_json, write_json, write_lines

MOST_COUNTED_SECONDS = 60  # of a recording, so that a few long calls do not fill a quota
_SILENT_RANGE = 1e-4  # about three steps of 16-bit audio
_CLIP_BYTES = 10_000_000
_BATCH_FIELDS = ("id", "recording", "source", "start", "end", "channel")

Findings = dict[str, dict[str, Any]]  # by utterance


class Batch(NamedTuple):
    recordings: Sequence[Sequence[Utterance]]
    quota: float | None = None  # seconds, after which the rest are not opened


def write_batch(path: Path, batch: Batch) -> None:
    """With all that a job needs, so that none reads the corpus's tables."""
    rows = [[[getattr(one, name) for name in _BATCH_FIELDS] for one in own] for own in batch.recordings]
    write_lines(path, [json.dumps([rows, batch.quota])])


def _read_batch(path: Path) -> Batch:
    rows, quota = read_json(path)
    return Batch(
        [[Utterance(speaker="", **dict(zip(_BATCH_FIELDS, row, strict=True))) for row in own] for own in rows], quota
    )


def measure(work: Work) -> Callable[[str], None]:
    def measure_batch(name: str) -> None:
        batch = _read_batch(work.batches / name)
        found: Findings = {}
        seconds = 0.0
        for utterances in batch.recordings:
            own = measured(utterances)
            found |= own
            seconds += counted_seconds(own)
            if batch.quota and seconds > batch.quota:
                break
        write_json(work.measured / name, found)

    return measure_batch


def measured(utterances: Sequence[Utterance]) -> Findings:
    """Of the utterances of one recording."""
    if len(utterances) == 1 and (entry := _sound_mp3_clip(utterances[0])):
        return {utterances[0].id: entry}
    listed = str(utterances[0].source)
    source = listed if is_command(listed) else wav_scp_value(Path(listed))
    reader = AudioReader({one.id: replace(one, source=source) for one in utterances})
    found: Findings = {}
    for name in (one.id for one in utterances):
        try:
            samples = reader.utterance(name)
            if not len(samples) or samples.max() - samples.min() < _SILENT_RANGE:
                raise TonelidError(f"{source}: silent")
            found[name] = _entry(len(samples), samples.tobytes())
            if warning := reader.warnings.get(source):
                found[name]["warning"] = f"{source}: {warning}"
            if is_command(source) and source != listed:
                found[name]["pipe"] = source
        except TonelidError as error:
            found[name] = {"error": " ".join(str(error).split())}
    return found


def _sound_mp3_clip(clip: Utterance) -> dict[str, Any] | None:
    path = Path(str(clip.source))
    if path.suffix == ".mp3" and (clip.start, clip.end, clip.channel) == (0, None, None):
        with suppress(OSError):
            if path.stat().st_size < _CLIP_BYTES and (length := mp3_length(content := path.read_bytes())):
                return _entry(length, content)
    return None


def _entry(length: int, content: bytes) -> dict[str, Any]:
    """The checksum makes later stages stale when the audio changes."""
    return {"ms": length * 1000 // SAMPLE_RATE, "crc32": zlib.crc32(content)}


def counted_seconds(recording: Findings) -> float:
    return min(float(sum(entry.get("ms", 0) for entry in recording.values())) / 1000, MOST_COUNTED_SECONDS)


def measured_utterances(work: Work, part: Path) -> tuple[list[Utterance], dict[str, str], dict[str, str]]:
    """Of those opened: the usable ones with their durations, why the others are not, and what the damaged ones lost."""
    found: Findings = {}
    for batch in work.measured.glob(f"{part.name}-*"):
        found.update(read_json(batch))
    usable = [
        replace(one, duration=entry["ms"] / 1000, source=entry.get("pipe", one.source))
        for one in read_data_dir(part)
        if (entry := found.get(one.id, {})).get("ms")
    ]
    faults = {name: entry.get("error", "empty") for name, entry in sorted(found.items()) if not entry.get("ms")}
    return usable, faults, {name: entry["warning"] for name, entry in sorted(found.items()) if "warning" in entry}
