"""The reasons for which a request is turned down, under the codes that callers see."""

from enum import StrEnum

from wallet.outages import Outage


class Code(StrEnum):
    INVALID_REQUEST = "invalid_request"
    AMOUNT_TOO_LARGE = "amount_too_large"
    UNAUTHENTICATED = "unauthenticated"
    INSUFFICIENT_BALANCE = "insufficient_balance"
    FORBIDDEN = "forbidden"
    WALLET_FROZEN = "wallet_frozen"
    SPEND_LIMIT = "spend_limit"
    NOT_FOUND = "not_found"
    METHOD_NOT_ALLOWED = "method_not_allowed"
    PRICE_CHANGED = "price_changed"
    ROOM_PAUSED = "room_paused"
    ORDER_PENDING = "order_pending"
    ORDER_VOIDED = "order_voided"
    BATTLE_RUNNING = "battle_running"
    TOO_LARGE = "too_large"
    IDEMPOTENCY_MISMATCH = "idempotency_mismatch"
    RATE_LIMITED = "rate_limited"
    INTERNAL_ERROR = "internal_error"
    UNAVAILABLE = "unavailable"
    OUTCOME_UNKNOWN = "outcome_unknown"


class Refusal(Exception):
    def __init__(
        self, code: Code, detail: str, *, field: str | None = None, retry_after_s: int | None = None
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.field = field
        self.retry_after_s = retry_after_s


class Moving(Refusal, Outage):
    """The bucket is on its way to another shard. It fails one request, not its whole batch."""

    def __init__(self) -> None:
        super().__init__(Code.UNAVAILABLE, "This wallet is moving. Try again.", retry_after_s=1)


def insufficient_balance(balance: int, amount: int) -> Refusal:
    return Refusal(Code.INSUFFICIENT_BALANCE, f"This costs {amount} and the balance is {balance}.")


def wallet_frozen() -> Refusal:
    return Refusal(Code.WALLET_FROZEN, "This wallet is frozen, so nothing can be spent from it.")


def banned() -> Refusal:
    return Refusal(Code.SPEND_LIMIT, "This user may not spend.")


def over_cap(left: int) -> Refusal:
    return Refusal(Code.SPEND_LIMIT, f"This user's limits leave {max(left, 0)} to spend for now.")


def idempotency_mismatch(field: str = "Idempotency-Key") -> Refusal:
    detail = f"This {field} was already used for a request with other content."
    return Refusal(Code.IDEMPOTENCY_MISMATCH, detail, field=field)


def rate_limited(detail: str, wait_ms: int = 1000) -> Refusal:
    return Refusal(Code.RATE_LIMITED, detail, retry_after_s=max(1, -(-wait_ms // 1000)))


def too_fast(wait_ms: int) -> Refusal:
    return rate_limited("This user is sending too fast in this room.", wait_ms)


def unavailable(detail: str = "The service is unavailable. Try again.") -> Refusal:
    return Refusal(Code.UNAVAILABLE, detail, retry_after_s=1)


def outcome_unknown() -> Refusal:
    detail = "It is not known whether this went through. Repeat it with the same key."
    return Refusal(Code.OUTCOME_UNKNOWN, detail, retry_after_s=1)
