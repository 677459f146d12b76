"""Who may ask, and how a refusal is told."""

import hmac
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tonelid.errors import TonelidError
from tonelid.service.limits import Refusal

OPEN_PATHS = ("/health", "/docs", "/openapi.json")  # probes and browsers send no token
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.REQUEST_TIMEOUT: {"Connection": "close"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: bytes | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._check(scope["path"], Headers(scope=scope))
            await self._app(scope, receive, send)
        except ClientDisconnect:
            pass
        except (Refusal, TonelidError) as error:
            status = getattr(error, "status", HTTPStatus.BAD_REQUEST)
            await JSONResponse({"error": str(error)}, status, _HEADERS.get(status))(scope, receive, send)

    def _check(self, path: str, headers: Headers) -> None:
        if self._token is None:  # any web page can make a browser call loopback, directly or by rebinding its name
            for url in (f"//{headers.get('host', '')}", *headers.getlist("origin")):
                if not _is_local(url):
                    raise Refusal(HTTPStatus.FORBIDDEN, "without a token, Host and Origin must be loopback")
        elif path not in OPEN_PATHS:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), self._token):
                raise Refusal(HTTPStatus.UNAUTHORIZED, "send the token in the header Authorization: Bearer TOKEN")


def _is_local(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
