"""A call's audio that has come and is not yet heard."""

import asyncio
from http import HTTPStatus
from tempfile import SpooledTemporaryFile

from starlette.websockets import WebSocket, WebSocketDisconnect

from tonelid.audio.decoders import RawFormat
from tonelid.service.limits import FRAME_BYTES, Limits, Refusal, idle, too_long
from tonelid.service.samples import SAMPLE_BYTES

_LEAST_SECONDS = 0.1  # the listener's own step; a trip to a thread for each 20 ms packet would be wasted
_MOST_SECONDS = 2  # so that a client that sends faster than speech takes turns with the others


class Inbox:
    """It reads on while the model works, so that pings are answered and a late call catches up in large steps.

    The backlog of a client that sends faster than that spills into a nameless temporary file.
    """

    def __init__(self, socket: WebSocket, raw: RawFormat, limits: Limits) -> None:
        self._socket, self._limits = socket, limits
        self._frame = SAMPLE_BYTES[raw.codec] * raw.channels
        self._second = self._frame * raw.rate
        self._least = min(_LEAST_SECONDS * self._second, FRAME_BYTES)
        self._backlog = SpooledTemporaryFile(FRAME_BYTES)  # noqa: SIM115
        self._read_offset = 0
        self._pending_bytes = 0
        self._ready, self._room = asyncio.Event(), asyncio.Event()
        self._fault: Exception | None = None
        self._reader = asyncio.create_task(self._read())
        self._reader.add_done_callback(lambda _: self._ready.set())

    def end(self) -> None:
        """Stop reading, and shorten a long backlog, so that the final decision comes soon."""
        self._reader.cancel()
        self._pending_bytes = min(self._pending_bytes, FRAME_BYTES)

    def close(self) -> None:
        """Stop reading, and release the backlog."""
        self.end()
        self._backlog.close()

    async def take(self) -> bytes:
        """Whole frames, however the messages were cut; nothing once the call has ended."""
        while self._pending_bytes < self._least and not self._reader.done():
            self._ready.clear()
            await self._ready.wait()
        if self._fault:
            raise self._fault
        size = min(self._pending_bytes, _MOST_SECONDS * self._second) // self._frame * self._frame
        self._backlog.seek(self._read_offset)
        data = self._backlog.read(size)
        self._read_offset += size
        self._pending_bytes -= size
        if self._pending_bytes <= min(self._read_offset, FRAME_BYTES):  # reuse the space
            rest = self._backlog.read(self._pending_bytes)
            self._backlog.seek(0)
            self._backlog.write(rest)
            self._backlog.truncate()
            self._read_offset = 0
        self._room.set()
        return data

    async def _read(self) -> None:
        size = 0
        max_bytes = self._limits.max_megabytes * 1e6
        try:
            while (data := await self._message()) is not None:
                size += len(data)
                if size > self._limits.max_audio_seconds * self._second:
                    raise too_long(self._limits.max_audio_seconds)
                self._backlog.seek(self._read_offset + self._pending_bytes)
                self._pending_bytes += self._backlog.write(data)
                if self._pending_bytes >= self._least:
                    self._ready.set()
                # Not reading makes the client wait.
                while self._pending_bytes > FRAME_BYTES and self._read_offset + self._pending_bytes > max_bytes:
                    self._room.clear()
                    await self._room.wait()
        except (Refusal, WebSocketDisconnect) as fault:
            self._fault = fault
        except OSError as error:
            self._fault = Refusal(HTTPStatus.INSUFFICIENT_STORAGE, f"cannot buffer the audio: {error.strerror}")

    async def _message(self) -> bytes | None:
        try:
            async with asyncio.timeout(self._limits.max_idle_seconds):
                message = await self._socket.receive()
        except TimeoutError:
            raise idle(self._limits.max_idle_seconds) from None
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if message.get("text") is None:
            return bytes(message["bytes"])
        if message["text"].strip() != "end":
            raise Refusal(HTTPStatus.BAD_REQUEST, 'audio goes in binary messages, and the only text is "end"')
        return None
