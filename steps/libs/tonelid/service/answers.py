"""From options and audio to the records that the commands print. Making an answerer checks the options."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tonelid.audio.recording import Recording
from tonelid.model.decision import Decision
from tonelid.model.identifier import Identifier
from tonelid.model.listener import Listener
from tonelid.model.questions import Question
from tonelid.model.records import Record
from tonelid.service.options import AskingOptions, SegmentOptions


class Asking:
    def __init__(self, identifier: Identifier, options: AskingOptions, whole: bool = False) -> None:
        question = Question(identifier.model, options.question, options.policy())
        self._identifier, self.record, policy = identifier, question.record, question.policy
        self._options: dict[str, Any] = {
            "policy": replace(policy, stop_probability=1) if whole else policy,
            "system": identifier.model.choose_system(options.system, policy),
            "first_seconds": options.first_seconds,
            "until": options.until,
        }

    def __call__(self, recording: Recording) -> Record:
        return self.record(self._identifier.identify(recording, **self._options))

    def listener(self, channel: int | None, on_opinion: Callable[[Decision], object]) -> Listener:
        return self._identifier.listener(channel=channel, on_opinion=on_opinion, **self._options)


class Segmenting:
    def __init__(self, identifier: Identifier, options: SegmentOptions) -> None:
        self._identifier, self._policy, self._shortest = identifier, options.policy(), options.shortest_turn
        identifier.model.choose_system("fused", self._policy)

    def __call__(self, recording: Recording) -> Record:
        segments = self._identifier.segment(recording, policy=self._policy, shortest_turn=self._shortest)
        warning = {"warning": recording.warning} if recording.warning else {}
        return {"duration": round(recording.seconds, 3), **warning, "segments": [one.to_record() for one in segments]}
