"""Turns a request away before its body is parsed: without the token, or too large."""

import hmac
import json
from dataclasses import dataclass
from ipaddress import ip_address

from fastapi import HTTPException, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextwatch.serving.http.bodies import MOST_BYTES

_OPEN_PATHS = ("/health", "/openapi.json")
_TOO_LARGE = f"the body may have at most {MOST_BYTES:,} bytes"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    # In ASCII, since the caller's own text may be quoted and need not be valid Unicode.
    return Response(json.dumps({"detail": detail}), status, headers, "application/json")


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refused or self.app)(scope, _limited(receive), send)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self.token and not is_loopback(host.lower()):
            # A web page can point its own name at 127.0.0.1, and so read users' lists.
            return refusal(403, "without a token, only requests to localhost are answered")
        if self.token and request.scope["path"] not in _OPEN_PATHS:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.encode("latin-1"), self.token.encode())
            if scheme.lower() != "bearer" or not is_right:
                challenge = {"WWW-Authenticate": "Bearer"}
                return refusal(401, "expected the header Authorization: Bearer TOKEN", challenge)
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            return refusal(413, _TOO_LARGE)
        return None


def _limited(receive: Receive) -> Receive:
    """For a body that comes in chunks, with no length ahead of it."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MOST_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counted
