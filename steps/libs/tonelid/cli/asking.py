"""What `tonelid identify` does with one input."""

import sys
import threading
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tonelid.audio.recording import Recording
from tonelid.backend.task import NO_SPEECH, UNKNOWN
from tonelid.cli.common import policy_of, raw_of
from tonelid.cli.inputs import Input
from tonelid.data.datadir import Utterance
from tonelid.data.utterance_audio import UtteranceOpener
from tonelid.errors import TonelidError
from tonelid.model.channel_languages import CHANNEL_WARNING
from tonelid.model.decision import Decision, join_warnings
from tonelid.model.identifier import Identifier
from tonelid.model.questions import Question
from tonelid.model.records import Record, record_of
from tonelid.model.turns import shares_of

_DURATION_TOLERANCE_SECONDS = 0.01


class Asker:
    def __init__(self, identifier: Identifier, arguments: Namespace) -> None:
        self._identifier, self._arguments, model = identifier, arguments, identifier.model
        self._question = Question(model, arguments.question or arguments.contains, policy_of(arguments))
        self._policy, self.has_question = self._question.policy, bool(self._question.label)
        self._track, self._raw = arguments.track, raw_of(arguments)
        self._system = model.choose_system(arguments.system, self._policy)
        if arguments.until:  # now, so that its faults are told once
            identifier.listener(policy=self._policy, system=self._system, until=arguments.until)
        self._thread_state = threading.local()  # an UtteranceOpener serves one thread
        self.on_opinion: Callable[[Record], None] | None = None

    def __call__(self, one: Input) -> Record:
        record: Record = {"file": one.name} | ({} if one.channel is None else {"channel": one.channel})

        def tell(opinion: Decision) -> None:
            if self.on_opinion:
                self.on_opinion(record | self._question.record(opinion) | {"opinion": True})

        try:
            audio = self._open(one)
            if self._arguments.contains:
                answer = self._search(audio)
            else:
                limits = {"first_seconds": self._arguments.first_seconds, "until": self._arguments.until}
                answer = self._question.record(
                    self._identifier.identify(
                        audio, policy=self._policy, system=self._system, on_opinion=tell, **limits
                    )
                )
        except TonelidError as error:
            return record | {"error": str(error)}
        return record | answer

    def check_duration(self, item: Input, seconds: float) -> bool:
        """Return False if `item` cannot be the audio whose record has the duration `seconds`."""
        if self._arguments.first_seconds or self._arguments.until or not item.file:
            return True
        try:
            duration = Recording(item.file, track=self._track, raw=self._raw).measure_duration()
        except TonelidError:
            return True
        return abs(duration - seconds) <= _DURATION_TOLERANCE_SECONDS

    def _search(self, audio: Path | Recording) -> Record:
        """The probability is that of the language's surest span."""
        spans = self._identifier.segment(audio, policy=replace(self._policy, min_probability=0))
        shares = shares_of((span.language, span.end - span.start) for span in spans)
        assert isinstance(audio, Recording)  # `segment` refuses a model of transcripts
        language = next(iter(shares), NO_SPEECH)
        if spans and all(
            span.probability < self._policy.min_probability for span in spans if span.language == language
        ):
            language = UNKNOWN
        has_channels = any(span.channel is not None for span in spans)
        warning = join_warnings(audio.warning, CHANNEL_WARNING if has_channels else None)
        decision = Decision(language, {}, shares=shares, warning=warning, duration=audio.seconds)
        record = record_of(self._identifier.model, decision)
        surest = max((span.probability for span in spans if span.language == self._question.label), default=0.0)
        return record | self._question.answer("contains", surest)

    def _open(self, one: Input) -> Path | Recording:
        source, channel = one.source, one.channel
        if isinstance(source, TonelidError):
            raise source
        if isinstance(source, Utterance):
            if not hasattr(self._thread_state, "opener"):
                self._thread_state.opener = UtteranceOpener(self._track, self._raw)
            opener: UtteranceOpener = self._thread_state.opener
            return opener.open_utterance(source, channel)
        if source and not self._identifier.takes_speech:
            return source
        live = bool(self._arguments.first_seconds or self._arguments.until)
        return Recording(source or sys.stdin.buffer, None, channel, self._track, live, self._raw)
