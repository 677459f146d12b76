"""What one client may ask of the service. The command's parser imports this, so it stays light."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus

TOKEN_VARIABLE = "TONELID_TOKEN"
FRAME_BYTES = 1 << 20  # of one WebSocket message


@dataclass(frozen=True)
class Limits:
    """Each field is also an option of `tonelid serve`."""

    max_megabytes: float = field(default=200, metadata={"help": "the size of an upload"})
    max_audio_seconds: float = field(default=7200, metadata={"help": "the audio in an upload or a call"})
    max_idle_seconds: float = field(default=30, metadata={"help": "how long a client may send nothing"})
    max_upload_seconds: float = field(default=300, metadata={"help": "how long an upload may take to arrive"})
    max_requests: float = field(default=32, metadata={"help": "uploads in hand: arriving, waiting or being heard"})
    max_calls: float = field(default=64, metadata={"help": "open WebSocket calls"})


class Refusal(Exception):
    """Not a TonelidError, so that it passes through the model's code with its status."""

    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def too_long(limit: float) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the audio is longer than the limit of {limit:g} s")


def idle(limit: float) -> Refusal:
    return Refusal(HTTPStatus.REQUEST_TIMEOUT, f"nothing came for {limit:g} s")


class Places:
    """Counts work in hand and refuses the excess. Only the event loop touches it, so it needs no lock."""

    def __init__(self, most: float, what: str) -> None:
        self._most, self._what, self.taken = most, what, 0

    @contextmanager
    def take(self) -> Iterator[None]:
        if self.taken >= self._most:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"busy: the limit of {self._most:g} {self._what} is reached")
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1
