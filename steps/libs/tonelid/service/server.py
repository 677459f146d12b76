"""Running the routes under uvicorn, until a signal."""

import asyncio
import gc
import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from tonelid.errors import note
from tonelid.model.identifier import Identifier
from tonelid.service.app import make_app
from tonelid.service.calls import Calls
from tonelid.service.limits import FRAME_BYTES, Limits

_TIMED_OUT = b"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
_GC_THRESHOLD = 2000


def serve(identifier: Identifier, listening: socket.socket, limits: Limits, token: bytes | None, threads: int) -> None:
    # Two pools, so that live calls never queue behind long uploads.
    with ThreadPoolExecutor(threads) as for_uploads, ThreadPoolExecutor(threads) as for_calls:
        calls = Calls(identifier, limits, for_calls)
        config = uvicorn.Config(
            make_app(identifier, limits, token, for_uploads, calls),
            http=_impatient(limits.max_idle_seconds),
            ws_max_size=FRAME_BYTES,
            ws_ping_timeout=None,  # a pong may queue behind audio or decisions; max_idle_seconds ends a dead call
            ws_per_message_deflate=False,  # audio hardly shrinks
            lifespan="off",
            log_level="warning",
            proxy_headers=False,
        )
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told of its bad form
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)  # commands seldom collect, but here a failed request's cycles hold audio
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # uvicorn raises it again after its orderly stop
        _Server(config, calls).run([listening])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, calls: Calls) -> None:
        super().__init__(config)
        self._calls = calls

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for host, port, *_ in (one.getsockname() for one in sockets or ()):
            note(f"listening on http://{f'[{host}]' if ':' in host else host}:{port}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for requests, but would cut calls off."""
        for server in self.servers:
            server.close()
        await self._calls.stop()
        await super().shutdown(sockets)


def _impatient(seconds: float) -> type[H11Protocol]:
    class Impatient(H11Protocol):
        """uvicorn would wait for ever for a request's headers, or for the rest of a body that was refused."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._wait()

        def on_response_complete(self) -> None:
            self._wait()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            if self._timer:
                self._timer.cancel()
            super().connection_lost(exc)

        def _wait(self) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(seconds, self._give_up, self.cycle)

        def _give_up(self, last_request: object) -> None:
            self._timer = None
            if self.cycle is last_request and self.transport.get_protocol() is self:  # else it is now a WebSocket
                if last_request is None:
                    self.transport.write(_TIMED_OUT)
                self.transport.close()

    return Impatient
