"""tonelid segment"""

import io
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import tee
from pathlib import Path

from tqdm import tqdm

from tonelid.backend.task import UNKNOWN
from tonelid.cli.common import STANDARD_INPUT, policy_of, use_utf8_output
from tonelid.cli.segment_audio import Opener
from tonelid.cli.segment_lines import LinePrinter
from tonelid.cli.segment_names import Named, media_of, name_inputs
from tonelid.cores import usable_cores
from tonelid.data.spreadsheet import escape_unsafe
from tonelid.errors import TonelidError, note
from tonelid.model.identifier import Identifier
from tonelid.output_index import OutputDirectory
from tonelid.timelines.channel import Channel
from tonelid.timelines.clips import cut_clips
from tonelid.timelines.page import page
from tonelid.timelines.tiers import eaf, textgrid
from tonelid.timelines.timeline_paths import choose_timeline_path

_DOCUMENTS = ("textgrid", "eaf", "html")  # which, unlike lines, cannot follow each other in one stream
_SUFFIXES = {"table": "txt", "textgrid": "TextGrid"}  # the others are the format's name


def run(arguments: Namespace) -> int:
    identifier, status = Identifier(arguments.model, arguments.device), 0
    inputs = name_inputs(arguments, [*identifier.model.names, UNKNOWN])
    if arguments.format != "table":
        use_utf8_output()
    with tempfile.TemporaryDirectory() as scratch:
        segmenter = _Segmenter(identifier, arguments, inputs, Path(scratch))
        quiet = len(inputs) < 2 or segmenter.lines is not None  # printed lines show the progress themselves
        for one in tqdm(inputs, unit="file", leave=False, disable=quiet or None):
            try:
                segmenter.handle(one)
            except BrokenPipeError:
                raise
            except (TonelidError, OSError) as error:
                note(f"error: {escape_unsafe(str(error))}")
                status = 1
    return status


class _Segmenter:
    def __init__(self, identifier: Identifier, arguments: Namespace, inputs: Sequence[Named], scratch: Path) -> None:
        self._identifier, self._policy, self._threads = identifier, policy_of(arguments), arguments.nj or usable_cores()
        identifier.speech_model.choose_system("fused", self._policy)  # now, so that its faults are told once
        self._format, self._clips, self._each = arguments.format, arguments.clips, arguments.channel == "each"
        self._opener = Opener(arguments, scratch, bool(self._clips) or self._format == "html")
        self._shortest_turn = arguments.shortest_turn
        self._output_directory = arguments.output_dir
        self._open_directory = cache(OutputDirectory)
        first, *others = arguments.files
        many = bool(others) or len(inputs) > 1 or (first != STANDARD_INPUT and Path(first).is_dir())
        several, self._only_piped = many or self._each, not many and first == STANDARD_INPUT
        self._to_files = bool(arguments.output_dir) or (many and self._format in _DOCUMENTS)
        self.lines = None
        if not self._to_files and self._format not in _DOCUMENTS:
            self.lines = LinePrinter(self._format, sys.stdout, [one.input.name for one in inputs], several)

    def handle(self, one: Named) -> None:
        path = None
        has_timeline = False
        if self._to_files and one.stems:
            directory = self._open_directory(self._output_directory or one.stems[0].parent)
            suffix = _SUFFIXES.get(self._format, self._format)
            candidates = [stem.with_name(f"{stem.name}.{suffix}") for stem in one.stems]
            if isinstance(one.input.source, TonelidError):
                raise one.input.source
            path = choose_timeline_path(directory, candidates, one.identity)
            has_timeline = path is None
        if has_timeline and not self._clips:
            return
        text = io.StringIO()
        lines = self.lines
        if path and self._format not in _DOCUMENTS:
            lines = LinePrinter(self._format, text, [one.input.name], self._each)
        channels = self._hear(one, lines)
        if not has_timeline and not self.lines:
            pieces = [text.getvalue()] if lines else self._document(one, channels, path)
            encoded = (piece.encode(errors="backslashreplace") for piece in pieces)
            if path is None:
                sys.stdout.buffer.writelines(encoded)
            else:
                with directory.create_file(path, one.identity) as temporary, temporary.open("wb") as file:
                    file.writelines(encoded)
        if self._clips:
            cut_clips(self._open_directory(self._clips), one.identity, one.recording_ids, channels)

    def _hear(self, one: Named, lines: LinePrinter | None) -> list[Channel]:
        name, channels, found = one.input.name, [], self._opener.channels(one.input)
        if self._to_files and not one.stems:
            if isinstance(source := one.input.source, Path):
                source.stat()  # a missing file is not helped by the advice below
            raise TonelidError(f"{name}: is not a file that a timeline can lie beside; give --output-dir")
        recording_id = STANDARD_INPUT if self._only_piped else one.recording_ids[0]
        for number, audio in found.items():
            shown = number if len(found) > 1 else None
            if lines and self._opener.is_live(one.input):
                spans, copies = tee(self._identifier.live_segments(audio, self._policy, self._shortest_turn))
                lines.print(spans, name, recording_id, number)
                segments = list(copies)
            else:
                segments = self._identifier.segment(
                    audio, policy=self._policy, threads=self._threads, shortest_turn=self._shortest_turn
                )
                if lines:
                    lines.print(segments, name, recording_id, number)
            if not segments:
                note(f"{escape_unsafe(name)}: no speech" + ("" if shown is None else f" on channel {shown}"))
            channel_indices = sorted({segment.channel for segment in segments if segment.channel is not None})
            if channel_indices:
                note(f"{escape_unsafe(name)}: its channels carry different languages, so each has its own timeline")
            for index in channel_indices:
                spans_of_channel = [segment for segment in segments if segment.channel == index]
                channels.append(Channel(index, spans_of_channel, audio.seconds, partial(audio.reopen, index)))
            if not channel_indices:
                channels.append(Channel(shown, segments, audio.seconds, audio.reopen))
        return channels

    def _document(self, one: Named, channels: Sequence[Channel], path: Path | None) -> Iterable[str]:
        if self._format == "textgrid":
            return [textgrid(channels)]
        if self._format == "eaf":
            return [eaf(channels, media_of(one.input), path.parent if path else None)]
        model = self._identifier.model
        return page(escape_unsafe(one.input.name), channels, {label: model.name_of(label) for label in model.names})
