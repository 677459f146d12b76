"""What every timeline file is made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tonelid.audio.recording import Recording
from tonelid.model.timeline import Segment


@dataclass(frozen=True)
class Channel:
    """The timeline of one channel of a recording, or of their mix."""

    number: int | None  # None unless channels are told apart
    segments: Sequence[Segment]
    seconds: float
    audio: Callable[[], Recording]  # from its start again

    @property
    def end(self) -> float:
        """The last frame may overhang the audio."""
        return max([self.seconds, *(one.end for one in self.segments)])


def with_channel(name: str, number: int | None) -> str:
    return name if number is None else f"{name}-ch{number}"


def span_id(recording: str, channel: int | None, span: Segment) -> str:
    """Sorts by time, as Kaldi wants."""
    return f"{with_channel(recording, channel)}-{round(100 * span.start):08}-{round(100 * span.end):08}"
