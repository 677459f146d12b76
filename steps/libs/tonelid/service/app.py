"""The routes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse

from tonelid.audio.recording import Recording
from tonelid.model.identifier import Identifier
from tonelid.model.records import Record, language_records
from tonelid.service.answers import Asking, Segmenting
from tonelid.service.calls import Calls
from tonelid.service.description import complete, page, upload_operation
from tonelid.service.guard import Guard
from tonelid.service.hearing import Hearing
from tonelid.service.limits import Limits, Places
from tonelid.service.options import IdentifyOptions, SegmentOptions
from tonelid.service.uploads import receiving

_CALL_PATH = "/listen"
# Newer FastAPI exports traces if the environment asks it to. Older ones ignore this.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def make_app(identifier: Identifier, limits: Limits, token: bytes | None, pool: Executor, calls: Calls) -> FastAPI:
    app = FastAPI(title="tonelid", version=version("tonelid"), docs_url=None, redoc_url=None, telemetry=_NO_TELEMETRY)
    app.add_middleware(Guard, token=token)
    app.add_api_websocket_route(_CALL_PATH, calls.take)
    places = Places(limits.max_requests, "requests")

    async def hear(request: Request, hearing: Hearing, answer: Callable[[Recording], Record]) -> JSONResponse:
        with places.take():
            async with receiving(request, limits) as (name, file):
                leaving = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can come
                leaving.add_done_callback(lambda _: hearing.abandoned.set())
                try:
                    return JSONResponse(await asyncio.wrap_future(pool.submit(hearing, answer, name, file)))
                finally:
                    leaving.cancel()

    @app.post("/identify", openapi_extra=upload_operation(IdentifyOptions))
    async def identify(request: Request) -> JSONResponse:
        """Name the language of the audio in the body, which is the file itself or a form with one file."""
        options = IdentifyOptions.of(request.query_params)
        hearing = Hearing(options, limits.max_audio_seconds, measure_first=False)
        return await hear(request, hearing, Asking(identifier, options, options.whole))

    @app.post("/segment", openapi_extra=upload_operation(SegmentOptions))
    async def segment(request: Request) -> JSONResponse:
        """Give a timeline of the languages of the audio in the body."""
        options = SegmentOptions.of(request.query_params)
        hearing = Hearing(options, limits.max_audio_seconds, measure_first=True)
        return await hear(request, hearing, Segmenting(identifier, options))

    @app.get("/languages")
    async def languages() -> JSONResponse:
        """List the languages that the model knows."""
        return JSONResponse(language_records(identifier.manifest))

    @app.get("/health")
    async def health() -> JSONResponse:
        """Tell that the model is loaded, and how many requests and calls are in hand."""
        return JSONResponse({"status": "ok", "requests": places.taken, "calls": calls.places.taken})

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(page(schema))

    schema = app.openapi()
    complete(schema, _CALL_PATH, token is not None)
    app.openapi = lambda: schema  # type: ignore[method-assign]
    return app
