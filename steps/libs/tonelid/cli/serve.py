"""tonelid serve"""

import os
import socket
from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from tonelid.cores import usable_cores
from tonelid.errors import TonelidError
from tonelid.extras import require_extra
from tonelid.model.identifier import Identifier
from tonelid.service.limits import TOKEN_VARIABLE, Limits


def run(arguments: Namespace) -> None:
    require_extra("serve", "serve runs a web server")
    from tonelid.service.server import serve

    token = _token(arguments.token_file)
    limits = Limits(**{limit.name: getattr(arguments, limit.name) for limit in fields(Limits)})
    with _bind(arguments.host, arguments.port, token is not None) as listening:  # first, since a model loads slowly
        identifier = Identifier(arguments.model, arguments.device)
        identifier.preload()
        _ = identifier.speech_model  # a model of transcripts fails here, and not on every request
        serve(identifier, listening, limits, token, arguments.nj or usable_cores())


def _token(file: Path | None) -> bytes | None:
    """Never an argument, which other users could read in the list of processes."""
    if file is None and TOKEN_VARIABLE not in os.environ:
        return None
    token = (file.read_bytes() if file else os.fsencode(os.environ[TOKEN_VARIABLE])).strip()
    if len(token.split()) != 1:
        raise TonelidError(f"{file or TOKEN_VARIABLE}: the token must be one word")
    return token


def _bind(host: str, port: int, has_token: bool) -> socket.socket:
    from tonelid.service.guard import is_loopback

    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda one: one[0])  # IPv4, if the name has both
        if not has_token and not is_loopback(str(address[0])):
            raise TonelidError(f"{host} is not loopback, so it needs a token: set {TOKEN_VARIABLE} or --token-file")
        bound = socket.socket(family, kind, protocol)  # asyncio sends small answers at once only if this says TCP
        # On Windows, SO_REUSEADDR would let a second server take a port that is in use.
        bound.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
        bound.bind((address[0], port, *address[2:]))
        bound.listen()  # elsewhere it lets a second one bind until the first listens
    except (OSError, OverflowError, UnicodeError) as error:
        raise TonelidError(f"cannot listen on {host} port {port}: {error}") from None
    return bound
