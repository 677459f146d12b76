"""A live call: raw audio comes in over a WebSocket, and decisions go out."""

import asyncio
from concurrent.futures import Executor
from contextlib import suppress
from http import HTTPStatus

from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect

from tonelid.errors import TonelidError
from tonelid.model.decision import Decision
from tonelid.model.identifier import Identifier
from tonelid.model.records import Record
from tonelid.service.answers import Asking
from tonelid.service.inbox import Inbox
from tonelid.service.limits import Limits, Places, Refusal
from tonelid.service.options import CallOptions
from tonelid.service.samples import samples_of


class Calls:
    def __init__(self, identifier: Identifier, limits: Limits, pool: Executor) -> None:
        self._identifier, self._limits, self._pool = identifier, limits, pool
        self.places = Places(limits.max_calls, "calls")
        self._inboxes: set[Inbox] = set()
        self._stopping = False

    async def take(self, socket: WebSocket) -> None:
        # Only a busy server refuses the handshake: browsers do not show why one failed.
        with self.places.take(), suppress(WebSocketDisconnect, TimeoutError):
            await socket.accept()
            try:
                last, code = await self._listen(socket), status.WS_1000_NORMAL_CLOSURE
            except (Refusal, TonelidError) as error:
                last = {"error": str(error), "status": getattr(error, "status", HTTPStatus.BAD_REQUEST)}
                code = status.WS_1008_POLICY_VIOLATION
            await self._send(socket, last)
            with suppress(RuntimeError):  # the client closed first
                await socket.close(status.WS_1001_GOING_AWAY if self._stopping else code)

    async def stop(self) -> None:
        """Each open call gets its final decision, from the audio that has come."""
        self._stopping = True
        while self.places.taken:
            for inbox in self._inboxes:
                inbox.end()
            await asyncio.sleep(0.05)

    async def _listen(self, socket: WebSocket) -> Record:
        options = CallOptions.of(socket.query_params)
        raw, asking = options.raw_format(), Asking(self._identifier, options)
        opinions: list[Decision] = []
        listener = asking.listener(options.channel, opinions.append)
        inbox, run = Inbox(socket, raw, self._limits), asyncio.get_running_loop().run_in_executor
        self._inboxes.add(inbox)
        try:
            while not listener.done and (data := await inbox.take()):
                await run(self._pool, listener.feed, samples_of(data, raw), raw.rate)
                for opinion in opinions[:-1] if listener.done else opinions:  # the last is then the final one
                    await self._send(socket, asking.record(opinion) | {"final": False})
                opinions.clear()
            return asking.record(await run(self._pool, listener.finish)) | {"final": True}
        finally:
            self._inboxes.remove(inbox)
            inbox.close()

    async def _send(self, socket: WebSocket, record: Record) -> None:
        try:
            async with asyncio.timeout(self._limits.max_idle_seconds):  # a client that never reads
                await socket.send_json(record)
        except RuntimeError:  # how uvicorn tells of a connection that has closed
            raise WebSocketDisconnect from None
