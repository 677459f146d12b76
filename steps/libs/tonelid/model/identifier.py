"""The Python interface, which the commands use too."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonelid.arrays import Floats
from tonelid.audio.recording import Recording
from tonelid.audio.sources import NormalizedSource, Source, copy_source, is_single_source
from tonelid.cores import usable_cores
from tonelid.errors import TonelidError, note
from tonelid.extras import require_extra
from tonelid.features.extracted import Features
from tonelid.features.passages import SpeechSampler, first_speech
from tonelid.model import SHORTEST_TURN
from tonelid.model.channel_languages import (
    choose_timeline,
    has_conflict,
    is_conclusive,
    merge_channel_decisions,
)
from tonelid.model.decision import DEFAULT_POLICY, Decision, Policy, join_warnings
from tonelid.model.explanation import Explanation, Prosody, describe_prosody, explain
from tonelid.model.file_listener import FileListener
from tonelid.model.listener import Listener, LiveListener
from tonelid.model.packed import PackedModel
from tonelid.model.speech_model import GATE_SYSTEM, SpeechModel
from tonelid.model.storage import find_model, read_manifest
from tonelid.model.timeline import Segment, live_segments, segment
from tonelid.needs import F0
from tonelid.recipe_files import DEFAULT_MODEL
from tonelid.workers import in_order

if TYPE_CHECKING:
    from tonelid.model.transcript_model import TranscriptModel

Audio = Source | Recording


class Identifier:
    """A packed model, loaded once. Its methods are safe to call from several threads, and raise TonelidError."""

    def __init__(
        self,
        folder: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str = "cpu",
        alphabet: str | None = None,
        tiers: str | None = None,
    ) -> None:
        """`alphabet` and `tiers` are for a model of transcripts, if files differ from those it was trained on."""
        self.folder, self._device = find_model(folder), device
        self.manifest = manifest = read_manifest(self.folder)
        if manifest.get("synthetic"):
            note(f"warning: {folder} was trained on synthetic speech, so its answers on real speech mean nothing")
        self.model: PackedModel[Any]
        self._transcripts: TranscriptModel | None = None
        if manifest["input"] == "speech":
            self.model = SpeechModel(self.folder, device, manifest)
            for encoder in (encoders := self.model.encoders()):  # now, so that their faults are not blamed on a file
                encoder.fetch()
            encoders[0].load()
        else:
            from tonelid.model import transcript_model  # its readers are slow to import

            self.model = self._transcripts = transcript_model.TranscriptModel(self.folder, manifest)
            self._reading = self._transcripts.reading_with(alphabet, tiers)

    @property
    def targets(self) -> tuple[str, ...]:
        return self.model.task.targets

    @property
    def takes_speech(self) -> bool:
        return self._transcripts is None

    @property
    def speech_model(self) -> SpeechModel:
        if not isinstance(self.model, SpeechModel):
            raise TonelidError(f"{self.folder} was trained on transcripts; this needs a model of speech")
        return self.model

    def preload(self) -> None:
        """Load now the networks that only a doubtful clip needs, so that workers share them and no caller waits."""
        for encoder in self.speech_model.encoders() if self.takes_speech else ():
            encoder.load()

    def identify(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        channel: int | None = None,
        track: int | None = None,
        policy: Policy = DEFAULT_POLICY,
        system: str | None = None,
        first_seconds: float | None = None,
        until: float | None = None,
        on_opinion: Callable[[Decision], object] | None = None,
    ) -> Decision:
        """Reading stops after `first_seconds` of speech, or once an answer reaches `until`: a stream may be open."""
        system = self.model.choose_system(system, policy)
        if self._transcripts and isinstance(audio, str | os.PathLike):
            return self.model.decide(self._transcripts.read(Path(audio), self._reading), system, policy)
        is_partial = first_seconds is not None or until is not None
        recording = _recording(audio, rate, channel, track, live=is_partial)
        decide_mix = self._read_signal(recording, system, policy, first_seconds, until, on_opinion)
        channels = self._identify_channels(recording, system, policy, first_seconds, until)
        replaces_mix = has_conflict if is_partial else is_conclusive  # a partial read stops where the mix decides
        if replaces_mix(channels.values()):
            decision = replace(merge_channel_decisions(self.speech_model, channels, policy), duration=recording.seconds)
        else:
            decision = decide_mix()
        return replace(decision, warning=join_warnings(recording.warning, decision.warning))

    def _read_signal(
        self,
        recording: Recording,
        system: str,
        policy: Policy,
        first_seconds: float | None = None,
        until: float | None = None,
        on_opinion: Callable[[Decision], object] | None = None,
    ) -> Callable[[], Decision]:
        """Read one channel, or the mix of all, and return the function that completes its identification."""
        if until is not None:
            listener = self.listener(
                policy=policy, system=system, until=until, first_seconds=first_seconds, on_opinion=on_opinion
            )
            for block in recording:
                listener.feed(block)
                if listener.done:
                    break
            return listener.finish
        blocks = recording if first_seconds is None else first_speech(recording, first_seconds)
        listener = self._listen(blocks, system, policy)
        return lambda: replace(listener.result(), duration=recording.seconds)

    def _identify_channels(
        self,
        recording: Recording,
        system: str,
        policy: Policy,
        first_seconds: float | None = None,
        until: float | None = None,
    ) -> dict[int, Decision]:
        """Return the decision of each independent channel with speech, for a `recording` whose mix has been read."""
        channels = recording.find_independent_channels() if system in self.model.calibrated else []
        decisions = {
            channel: self._read_signal(recording.reopen(channel), system, policy, first_seconds, until)()
            for channel in channels
        }
        return {channel: decision for channel, decision in decisions.items() if decision.probabilities}

    def identify_many(
        self,
        inputs: Iterable[object],
        *,
        channel: int | None = None,
        track: int | None = None,
        policy: Policy = DEFAULT_POLICY,
        system: str | None = None,
        first_seconds: float | None = None,
        workers: int | None = None,
    ) -> Iterator[Decision | TonelidError]:
        """An answer for each input, in order, using every core. A bad input's error is yielded, not raised.

        Inputs are those of `identify`, with samples as (samples, rate), and are taken as needed.
        """
        if is_single_source(inputs):
            raise TonelidError("identify_many takes a collection of inputs; for just one, call identify")
        system = self.model.choose_system(system, policy)

        def answer(clip: NormalizedSource | TonelidError) -> Decision | TonelidError:
            if isinstance(clip, TonelidError):
                return clip
            try:
                return self.identify(
                    *clip, channel=channel, track=track, policy=policy, system=system, first_seconds=first_seconds
                )
            except TonelidError as error:
                return TonelidError(str(error))  # without its traceback, which would keep the audio in memory

        self.preload()
        # A CUDA context does not survive a fork.
        return in_order(answer, map(_copy_or_fail, inputs), workers or usable_cores(), may_fork=self._device == "cpu")

    def listener(
        self,
        *,
        channel: int | None = None,
        policy: Policy = DEFAULT_POLICY,
        system: str | None = None,
        until: float | None = None,
        first_seconds: float | None = None,
        on_opinion: Callable[[Decision], object] | None = None,
    ) -> Listener:
        """For live audio. It is `done` once an answer reaches `until`, or `first_seconds` of speech have come."""
        system = self.model.choose_system(system, policy)
        return LiveListener(self.speech_model, system, policy, channel, until, first_seconds, on_opinion)

    def _listen(self, blocks: Iterable[Floats], system: str, policy: Policy) -> FileListener:
        listener = FileListener(self.speech_model, self.model.choose_system(system, policy), policy)
        for block in blocks:
            listener.feed(block)
        return listener

    def live_segments(
        self, recording: Recording, policy: Policy = DEFAULT_POLICY, shortest_turn: float = SHORTEST_TURN
    ) -> Iterator[Segment]:
        self.model.choose_system("fused", policy)
        return live_segments(self.speech_model, _noting_damage(recording), policy, shortest_turn)

    def segment(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        channel: int | None = None,
        track: int | None = None,
        policy: Policy = DEFAULT_POLICY,
        threads: int = 1,
        shortest_turn: float = SHORTEST_TURN,
    ) -> list[Segment]:
        self.model.choose_system("fused", policy)
        recording = _recording(audio, rate, channel, track)
        segment_signal = partial(segment, self.speech_model, policy=policy, shortest=shortest_turn, threads=threads)
        segments = segment_signal(_noting_damage(recording))
        channels = self._identify_channels(recording, "fused", policy)
        if has_conflict(channels.values()) or not segments:
            return choose_timeline(segments, {index: segment_signal(recording.reopen(index)) for index in channels})
        return segments

    def explain(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        channel: int | None = None,
        track: int | None = None,
        policy: Policy = DEFAULT_POLICY,
    ) -> Explanation:
        recording = _recording(audio, rate, channel, track)
        if self.speech_model.needs():  # its n-grams and pitch are known only after a full hearing
            policy = replace(policy, stop_probability=1)
        listener = self._listen(_noting_damage(recording), "fused", policy)
        channels = self._identify_channels(recording, "fused", policy)
        if is_conclusive(channels.values()):
            merged = merge_channel_decisions(self.speech_model, channels, policy)
            main = max(channels, key=lambda index: channels[index].probabilities[merged.language])
            return replace(self.explain(recording.reopen(main), policy=policy), decision=merged)
        hearing = listener.hear()
        return explain(self.speech_model, hearing.features, hearing.system, listener.decide(hearing))

    def prosody(
        self, audio: Audio, rate: int | None = None, *, channel: int | None = None, track: int | None = None
    ) -> Prosody:
        return describe_prosody(self.speech_model, self.prosodic_features(_recording(audio, rate, channel, track)))

    def prosodic_features(self, recording: Recording) -> Features:
        if GATE_SYSTEM in self.speech_model.streams:
            return self._listen(_noting_damage(recording), GATE_SYSTEM, DEFAULT_POLICY).hear().features
        require_extra("recipe", "prosody tracks the pitch")
        frontend = self.speech_model.extractor.frontend
        sampler = SpeechSampler(frontend.encoder.vad)
        for block in _noting_damage(recording):
            sampler.push(block)
        return frontend.extract(sampler.passages(), {F0})


def _recording(audio: Audio, rate: int | None, channel: int | None, track: int | None, live: bool = False) -> Recording:
    return audio if isinstance(audio, Recording) else Recording(audio, rate, channel, track, live)


def _copy_or_fail(source: object) -> NormalizedSource | TonelidError:
    try:
        return copy_source(source)
    except TonelidError as error:
        return error


def _noting_damage(recording: Recording) -> Iterable[Floats]:
    yield from recording
    if recording.warning:
        note(f"warning: {recording.name}: {recording.warning}")
