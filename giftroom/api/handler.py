"""A lean ASGI handler for the API: no middleware and no thread, the view is simply awaited."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

from django.http import HttpRequest, QueryDict
from django.urls import Resolver404, resolve

from giftroom.api.answers import Answer, Header, refused
from wallet.online.deadline import within_deadline
from wallet.refusals import Code, Refusal

logger = logging.getLogger(__name__)

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]

API_PATH = "/api/v1/"
PATHS = (API_PATH, "/assets/", "/healthz", "/readyz", "/metrics")
MAX_BODY_BYTES = 64 * 1024
MAX_PATH_LENGTH = 1024

# Callers prove themselves with a header, never a cookie, so any origin may ask.
_CROSS_ORIGIN = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-expose-headers", b"ETag, Idempotent-Replayed, Retry-After"),
]
_PREFLIGHT = [
    (
        b"access-control-allow-headers",
        b"Authorization, Content-Type, Idempotency-Key, If-None-Match",
    ),
    (b"access-control-allow-methods", b"DELETE, GET, POST, PUT"),
    (b"access-control-max-age", b"86400"),
]


class ApiRequest(HttpRequest):
    """Builds nothing that a view does not ask for."""

    _encoding = "utf-8"

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.method = scope["method"]
        self.path = self.path_info = scope["path"]
        self.raw_headers: dict[bytes, bytes] = dict(scope["headers"])

    @cached_property
    def GET(self) -> QueryDict:  # type: ignore[override]  # noqa: N802
        return QueryDict(self.scope["query_string"])

    @cached_property
    def META(self) -> dict[str, Any]:  # type: ignore[override]  # noqa: N802
        return {"HTTP_HOST": self.raw_headers.get(b"host", b"").decode("latin-1")}

    def _get_scheme(self) -> str:
        return str(self.scope["scheme"])

    async def receive_body(self, receive: Receive) -> None:
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                raise Refusal(Code.TOO_LARGE, f"The body may have {MAX_BODY_BYTES} bytes at most.")
        self._body = bytes(body)


async def handle(scope: Scope, receive: Receive, send: Send) -> None:
    request = ApiRequest(scope)
    try:
        response = await within_deadline(_respond(request, receive), writes=request.method != "GET")
    except Refusal as refusal:
        response = refused(refusal)
    except Exception:
        logger.exception("%s %r failed", request.method, request.path)
        detail = "Something went wrong. It is safe to repeat the request with the same key."
        response = refused(Refusal(Code.INTERNAL_ERROR, detail))
    headers = headers_of(response, response.cacheable or b"origin" in request.raw_headers)
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    await send({"type": "http.response.body", "body": response.body})


def headers_of(response: Answer, for_any_origin: bool) -> list[Header]:
    headers = [*response.headers, (b"content-length", b"%d" % len(response.body))]
    return headers + _CROSS_ORIGIN if for_any_origin else headers


async def _respond(request: ApiRequest, receive: Receive) -> Answer:
    if request.method == "OPTIONS":
        return Answer(200, b"", _PREFLIGHT)
    route = _resolve(request.path) if len(request.path) <= MAX_PATH_LENGTH else None
    if route is None:
        raise Refusal(Code.NOT_FOUND, "There is no such path. None ends in a slash.")
    await request.receive_body(receive)
    view_class, arguments = route
    response: Answer = await view_class().dispatch(request, **arguments)
    return response


@lru_cache(maxsize=20_000)
def _resolve(path: str) -> tuple[Any, dict[str, str]] | None:
    try:
        match = resolve(path)
    except Resolver404:
        return None
    return match.func.view_class, match.kwargs  # type: ignore[attr-defined]
