"""Answers as JSON, and refusals as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec
from django.http import HttpResponse
from rest_framework.renderers import BaseRenderer

from wallet.refusals import Code, Refusal

PROBLEM_JSON = "application/problem+json"

STATUSES = {
    Code.INVALID_REQUEST: HTTPStatus.BAD_REQUEST,
    Code.AMOUNT_TOO_LARGE: HTTPStatus.BAD_REQUEST,
    Code.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    Code.INSUFFICIENT_BALANCE: HTTPStatus.PAYMENT_REQUIRED,
    Code.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.METHOD_NOT_ALLOWED: HTTPStatus.METHOD_NOT_ALLOWED,
    Code.PRICE_CHANGED: HTTPStatus.CONFLICT,
    Code.ROOM_PAUSED: HTTPStatus.CONFLICT,
    Code.ORDER_PENDING: HTTPStatus.CONFLICT,
    Code.ORDER_VOIDED: HTTPStatus.CONFLICT,
    Code.TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Code.IDEMPOTENCY_MISMATCH: HTTPStatus.UNPROCESSABLE_ENTITY,
    Code.RATE_LIMITED: HTTPStatus.TOO_MANY_REQUESTS,
    Code.INTERNAL_ERROR: HTTPStatus.INTERNAL_SERVER_ERROR,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    Code.OUTCOME_UNKNOWN: HTTPStatus.SERVICE_UNAVAILABLE,
}

encode = msgspec.json.Encoder().encode


class MsgspecRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        return encode(data)


class Problem(msgspec.Struct, omit_defaults=True):
    type: str
    title: str
    status: int
    code: Code
    detail: str
    field: str | None = None


def problem_response(refusal: Refusal) -> HttpResponse:
    status = STATUSES[refusal.code]
    problem = Problem(
        "about:blank", status.phrase, status.value, refusal.code, refusal.detail, refusal.field
    )
    response = HttpResponse(encode(problem), PROBLEM_JSON, status.value)
    if refusal.retry_after_s:
        response["Retry-After"] = refusal.retry_after_s
    if refusal.code is Code.UNAUTHENTICATED:
        response["WWW-Authenticate"] = "Bearer"
    return response
