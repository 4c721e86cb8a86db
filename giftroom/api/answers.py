"""Answers as JSON, and refusals as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Protocol

import msgspec

from wallet.refusals import Code, Refusal

PROBLEM_JSON = "application/problem+json"

STATUSES = {
    Code.INVALID_REQUEST: HTTPStatus.BAD_REQUEST,
    Code.AMOUNT_TOO_LARGE: HTTPStatus.BAD_REQUEST,
    Code.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    Code.INSUFFICIENT_BALANCE: HTTPStatus.PAYMENT_REQUIRED,
    Code.FORBIDDEN: HTTPStatus.FORBIDDEN,
    Code.WALLET_FROZEN: HTTPStatus.FORBIDDEN,
    Code.SPEND_LIMIT: HTTPStatus.FORBIDDEN,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.METHOD_NOT_ALLOWED: HTTPStatus.METHOD_NOT_ALLOWED,
    Code.PRICE_CHANGED: HTTPStatus.CONFLICT,
    Code.ROOM_PAUSED: HTTPStatus.CONFLICT,
    Code.ORDER_PENDING: HTTPStatus.CONFLICT,
    Code.ORDER_VOIDED: HTTPStatus.CONFLICT,
    Code.BATTLE_RUNNING: HTTPStatus.CONFLICT,
    Code.TOO_LARGE: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Code.IDEMPOTENCY_MISMATCH: HTTPStatus.UNPROCESSABLE_ENTITY,
    Code.RATE_LIMITED: HTTPStatus.TOO_MANY_REQUESTS,
    Code.INTERNAL_ERROR: HTTPStatus.INTERNAL_SERVER_ERROR,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    Code.OUTCOME_UNKNOWN: HTTPStatus.SERVICE_UNAVAILABLE,
}

encode = msgspec.json.Encoder().encode


Header = tuple[bytes, bytes]

JSON: Header = (b"content-type", b"application/json")
REPLAYED: Header = (b"idempotent-replayed", b"true")


class Answer(msgspec.Struct, gc=False):
    """What a view returns. Building a Django response would cost as much as the debit."""

    status: int
    body: bytes
    headers: list[Header]
    cacheable: bool = False  # a cache may hand it to callers from any origin


class Replayable(Protocol):
    @property
    def replayed(self) -> bool: ...


class Problem(msgspec.Struct, omit_defaults=True):
    type: str
    title: str
    status: int
    code: Code
    detail: str
    field: str | None = None


def answer(data: object, status: int = 200) -> Answer:
    return Answer(status, encode(data), [JSON])


def saved(data: object, is_new: bool) -> Answer:
    return answer(data, HTTPStatus.CREATED if is_new else HTTPStatus.OK)


def created(data: object, receipt: Replayable) -> Answer:
    return Answer(201, encode(data), [JSON, REPLAYED] if receipt.replayed else [JSON])


def refused(refusal: Refusal) -> Answer:
    status = STATUSES[refusal.code]
    problem = Problem(
        "about:blank", status.phrase, status.value, refusal.code, refusal.detail, refusal.field
    )
    headers = [(b"content-type", PROBLEM_JSON.encode())]
    if refusal.retry_after_s:
        headers.append((b"retry-after", b"%d" % refusal.retry_after_s))
    if refusal.code is Code.UNAUTHENTICATED:
        headers.append((b"www-authenticate", b"Bearer"))
    return Answer(status.value, encode(problem), headers)
