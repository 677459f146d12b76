"""A timeline's spans as audio files, in a folder per language."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile

from tonelid.arrays import Floats
from tonelid.audio.conforming import SAMPLE_RATE
from tonelid.errors import note
from tonelid.model.timeline import Segment
from tonelid.output_index import InputIdentity, OutputDirectory
from tonelid.timelines.channel import Channel, span_id

_UNSAFE = re.compile(r'^[.-]|[\x00-\x1f<>:"/\\|?*%]')  # on some system, or hidden, or taken for an option
_ID_PREFIX = "id:"  # of the index entries that reserve a recording's id; no clip's path has a colon
_CLIP_NAME = re.compile(r".+-\d{8}-\d{8}\.wav", re.DOTALL)


def safe_name(name: str) -> str:
    """Different names stay different, and every script stays readable."""
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)


def is_clip(path: Path, clips_directory: Path) -> bool:
    """Return whether `path` is named and placed as a clip in `clips_directory` is."""
    return bool(_CLIP_NAME.fullmatch(path.name)) and path.parent.resolve().parent == clips_directory.resolve()


def cut_clips(
    directory: OutputDirectory, identity: InputIdentity, recording_ids: Sequence[str], channels: Sequence[Channel]
) -> None:
    """Write the missing clips of the input `identity`, and remove its unedited ones that are no longer right."""
    recording_id = _claim_recording_id(directory, identity, recording_ids)

    def get_path(channel: Channel, span: Segment) -> Path:
        name = f"{span_id(recording_id, channel.number, span)}.wav"
        return directory.root / safe_name(span.language) / safe_name(name)

    expected = {get_path(channel, span) for channel in channels for span in channel.segments}
    for path in directory.find_files(identity):
        is_stale = path not in expected or directory.get_identity(path) != identity
        if is_stale and is_clip(path, directory.root) and directory.remove_unedited(path):
            with suppress(OSError):  # it holds other clips
                path.parent.rmdir()
    for channel in channels:
        for span, parts in groupby(_parts(channel.audio(), channel.segments), lambda part: part[0]):
            path = get_path(channel, span)
            if os.path.lexists(path):
                note(f"kept {path}, which exists already")
                continue
            with directory.create_file(path, identity) as temporary, temporary.open("wb") as file:
                _write_wav(file.fileno(), (samples for _, samples in parts))


def _claim_recording_id(directory: OutputDirectory, identity: InputIdentity, candidates: Sequence[str]) -> str:
    """Return the id that the input has in `directory`, or else the first of `candidates` that no other has."""
    index = directory.index
    for output in index.find_outputs(identity):
        if output.startswith(_ID_PREFIX):
            return output.removeprefix(_ID_PREFIX)
    recording_id = next((name for name in candidates if _ID_PREFIX + name not in index.entries), candidates[-1])
    directory.root.mkdir(parents=True, exist_ok=True)
    index.add_entry(_ID_PREFIX + recording_id, identity)
    return recording_id


def _write_wav(descriptor: int, blocks: Iterable[Floats]) -> None:
    """By descriptor, since soundfile refuses a name that is not UTF-8."""
    with soundfile.SoundFile(descriptor, "w", SAMPLE_RATE, 1, "PCM_16", format="WAV", closefd=False) as clip:
        for block in blocks:
            clip.write(block)


def _parts(blocks: Iterable[Floats], spans: Iterable[Segment]) -> Iterator[tuple[Segment, Floats]]:
    """Each span's samples, a block at most at a time. Spans come in order and do not overlap."""
    blocks, block, at = iter(blocks), np.zeros(0, np.float32), 0
    for span in spans:
        start, end = round(span.start * SAMPLE_RATE), round(span.end * SAMPLE_RATE)
        while True:
            if len(part := block[max(start - at, 0) : end - at]):
                yield span, part
            if end <= at + len(block):
                break
            if (following := next(blocks, None)) is None:
                return
            block, at = following, at + len(block)
