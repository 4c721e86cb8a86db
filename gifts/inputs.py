"""The shapes of what callers send, and the refusal that names what is wrong with it."""

import re
from collections.abc import Mapping
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from wallet.refusals import Code, Refusal

Shape = TypeVar("Shape")

DEFAULT_CURRENCY = "diamond"

# The look-ahead is there because Python's `$` also matches before a final line break.
ID_PATTERN = r"^[A-Za-z0-9_.:@|-]{1,64}$(?!\n)"
KEY_PATTERN = r"^[!-~]{1,255}$(?!\n)"
ID_RULE = "1 to 64 characters of A-Z a-z 0-9 _ . : @ | -"
KEY_RULE = "1 to 255 visible ASCII characters"

Id = Annotated[str, Meta(pattern=ID_PATTERN)]
Key = Annotated[str, Meta(pattern=KEY_PATTERN)]
CurrencyCode = Annotated[str, Meta(pattern=ID_PATTERN, max_length=32)]
Positive = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
ShareBps = Annotated[int, Meta(ge=0, le=10_000, description="In basis points: 5000 is half.")]
Reason = Annotated[str, Meta(min_length=1, max_length=500)]

is_id = re.compile(ID_PATTERN).match
is_key = re.compile(KEY_PATTERN).match

_FIELD_IN_MESSAGE = re.compile(r"at `\$\.([^`]+)`$|field `([^`]*)`")


class Input(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A mistyped `expected_price` or `currency` must not be passed over in silence."""


def parse(text: bytes | str, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise _naming_its_field(error) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise invalid(f"This is not valid JSON: {error}") from None


def parse_query(texts: Mapping[str, object], shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(texts, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _naming_its_field(error) from None


def _naming_its_field(error: msgspec.ValidationError) -> Refusal:
    named = _FIELD_IN_MESSAGE.search(str(error))
    return invalid(str(error), named[1] or named[2] if named else None)


def checked_id(value: str, field: str, max_length: int = 64) -> str:
    if is_id(value) and len(value) > max_length:
        raise invalid(f"`{field}` may have {max_length} characters.", field)
    if not is_id(value):
        raise invalid(f"`{field}` must be {ID_RULE}", field)
    return value


def invalid(detail: str, field: str | None = None) -> Refusal:
    return Refusal(Code.INVALID_REQUEST, detail, field=field)
