"""Receiving a file within the limits. A large one spills into a nameless temporary file, gone when it is closed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message, Receive

from tonelid.service.limits import Limits, Refusal, idle

_IN_MEMORY_BYTES = 1 << 20
_NAMELESS = "upload"


@asynccontextmanager
async def receiving(request: Request, limits: Limits) -> AsyncIterator[tuple[str, IO[bytes]]]:
    """The file's name, which is only a label and a hint of its format, and its bytes."""
    _check_size(int(request.headers.get("content-length", 0)), limits)
    request = Request(request.scope, _limited(request.receive, limits))
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
            async for chunk in request.stream():
                file.write(chunk)
            yield _NAMELESS, file
        return
    try:
        form = await request.form(max_files=1)
    except (HTTPException, ValueError) as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"the form cannot be read: {getattr(error, 'detail', error)}") from None
    try:
        parts = [part for _, part in form.multi_items()]
        if len(parts) != 1 or not isinstance(parts[0], UploadFile):
            raise Refusal(HTTPStatus.BAD_REQUEST, "the form must hold just one file; options go in the query string")
        yield "".join(filter(str.isprintable, parts[0].filename or "")) or _NAMELESS, parts[0].file
    finally:
        await form.close()


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.max_megabytes * 1e6:
        cause = f"the upload is larger than the limit of {limits.max_megabytes:g} MB"
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, cause)


def _limited(receive: Receive, limits: Limits) -> Receive:
    now = asyncio.get_running_loop().time
    size, deadline = 0, now() + limits.max_upload_seconds

    async def limited() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout_at(min(now() + limits.max_idle_seconds, deadline)) as timeout:
                message = await receive()
        except TimeoutError:
            if timeout.when() != deadline:
                raise idle(limits.max_idle_seconds) from None
            cause = f"the upload took longer than the limit of {limits.max_upload_seconds:g} s"
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, cause) from None
        size += len(message.get("body", b""))
        _check_size(size, limits)  # a chunked upload states no size
        return message

    return limited
