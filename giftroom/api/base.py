"""The base of every API view."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.core.exceptions import SuspiciousOperation
from django.db import DEFAULT_DB_ALIAS
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from giftroom.api.access import Access, Caller, HasAccess, authenticate
from giftroom.api.answers import Answer, refused
from giftroom.api.handler import ApiRequest
from gifts import inputs
from gifts.inputs import KEY_RULE, invalid, is_key
from gifts.models import ApiKey
from gifts.tokens import Viewer
from wallet.online.threads import threads_of
from wallet.refusals import Code, Refusal

Shape = TypeVar("Shape")
Result = TypeVar("Result")

_NEGOTIATION = DefaultContentNegotiation()


class ApiView(APIView):
    """Its methods are coroutines, declared with `schema.endpoint`. Refusals are raised.

    The API speaks only JSON and has one version, so DRF's negotiation and versioning are skipped.
    """

    http_method_names = ["get", "post", "put", "delete"]  # noqa: RUF012
    permission_classes = (HasAccess,)

    access: Access
    caller: Caller

    async def dispatch(self, request: ApiRequest, **kwargs: Any) -> Answer:  # type: ignore[override]
        name = str(request.method).lower()
        method = getattr(self, name, None) if name in self.http_method_names else None
        if method is None:
            return self._wrong_method()
        self.raw_request = request
        self.request = Request(request, negotiator=_NEGOTIATION)
        # It points back at the request, and a cycle would leave every request to the collector.
        self.request.parser_context = {}
        self.access = method.access
        if not self.access.is_public:
            self.caller = await authenticate(request.raw_headers.get(b"authorization", b""))
            self.check_permissions(self.request)
        response: Answer = await method(self.request, **kwargs)
        return response

    def permission_denied(self, *args: Any, **kwargs: Any) -> Any:
        raise Refusal(Code.FORBIDDEN, f"This call takes {self.access}.")

    def _wrong_method(self) -> Answer:
        allowed = ", ".join(self.allowed_methods)
        response = refused(Refusal(Code.METHOD_NOT_ALLOWED, f"Use {allowed}."))
        response.headers.append((b"allow", allowed.encode()))
        return response

    @property
    def viewer(self) -> Viewer:
        if not isinstance(self.caller, Viewer):
            raise TypeError("Only a view for viewers alone can ask for its viewer.")
        return self.caller

    @property
    def api_key(self) -> ApiKey:
        if not isinstance(self.caller, ApiKey):
            raise TypeError("Only a view for servers alone can ask for its API key.")
        return self.caller

    @property
    def actor(self) -> str:
        return f"key:{self.api_key.name}"

    def expect_self_or_server(self, user: str) -> None:
        caller = self.caller
        if isinstance(caller, Viewer) and (caller.watch_only or caller.id != user):
            raise Refusal(Code.FORBIDDEN, "This is someone else's.")

    def body(self, shape: type[Shape]) -> Shape:
        return inputs.parse(self.raw_request.body, shape)

    def query(self, shape: type[Shape]) -> Shape:
        try:
            return inputs.parse_query(self.raw_request.GET.dict(), shape)
        except SuspiciousOperation:
            raise invalid("The query string has too many fields.") from None

    def header(self, name: bytes) -> str:
        return self.raw_request.raw_headers.get(name, b"").decode("latin-1")

    def idempotency_key(self) -> str:
        key = self.header(b"idempotency-key")
        if not is_key(key):
            raise invalid(f"Send the header Idempotency-Key: {KEY_RULE}.", "Idempotency-Key")
        return key


async def in_control(work: Callable[[], Result]) -> Result:
    return await threads_of(DEFAULT_DB_ALIAS).run(work)


def not_found(what: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"There is no such {what}.")
