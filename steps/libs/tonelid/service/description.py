"""The OpenAPI description, and a page of it. FastAPI's own page loads scripts from other hosts."""

from html import escape
from typing import Any

from tonelid.service.options import CallOptions, Options

_BINARY = {"type": "string", "format": "binary"}
_BODY = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}},
}
_ERROR = {"application/json": {"schema": {"type": "object", "properties": {"error": {"type": "string"}}}}}
_REFUSALS = {
    "400": "A bad option or form",
    "401": "A missing or wrong token",
    "403": "A foreign Host or Origin, on a server with no token",
    "408": "The upload stalled or took too long",
    "413": "Too many bytes or seconds of audio",
    "422": "The audio cannot be read",
    "503": "Too many requests are in hand",
}
_CALL = 'Send raw audio in binary messages, then the text "end". Decisions come as JSON; the last has "final": true.'
_STYLE = "body{font:16px/1.5 system-ui;max-width:55em;margin:2em auto;padding:0 1em}td{padding-right:1.5em}"


def upload_operation(options: type[Options]) -> dict[str, Any]:
    return {
        "parameters": options.parameters(),
        "requestBody": {"required": True, "content": _BODY},
        "responses": {status: {"description": text, "content": _ERROR} for status, text in _REFUSALS.items()},
    }


def complete(schema: dict[str, Any], call_path: str, has_token: bool) -> None:
    """Add what FastAPI cannot see. OpenAPI has no WebSockets, so a call is described by its handshake."""
    operation = {"summary": "Listen (WebSocket)", "description": _CALL, "parameters": CallOptions.parameters()}
    schema["paths"][call_path] = {"get": operation | {"responses": {"101": {"description": "The call is open"}}}}
    if has_token:
        schema.setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]


def page(schema: dict[str, Any]) -> str:
    title = escape(schema["info"]["title"])
    parts = [f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>']
    parts.append(f'<h1>{title}</h1><p>The schema is in <a href="openapi.json">openapi.json</a>.</p>')
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            parts.append(f"<h2>{method.upper()} {path}</h2><p>{escape(operation['description'])}</p>")
            options = [
                (one["name"], one["description"], one["schema"].get("default") or "")
                for one in operation.get("parameters", ())
            ]
            parts.append(_table(("Option", "Meaning", "Default"), options) if options else "")
            statuses = [(status, one["description"]) for status, one in operation["responses"].items()]
            parts.append(_table(("Status", "Meaning"), statuses))
    return "\n".join(parts)


def _table(header: tuple[str, ...], rows: list[Any]) -> str:
    head = "".join(f'<th align="left">{name}' for name in header)
    body = "".join("<tr>" + "".join(f"<td>{escape(str(cell))}" for cell in row) for row in rows)
    return f"<p></p><table><tr>{head}{body}</table>"
