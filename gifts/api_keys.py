"""The keys with which the platform's servers call. Only a key's hash is stored."""

from collections.abc import Iterable
from enum import StrEnum
from hashlib import sha256

from gifts.directory import directory
from gifts.models import ApiKey
from gifts.tokens import new_api_key, unauthenticated


class Scope(StrEnum):
    CATALOGUE = "catalogue"
    ROOMS = "rooms"
    TOPUPS = "topups"
    GRANTS = "grants"
    DEBITS = "debits"
    REFUNDS = "refunds"
    READ = "read"
    METRICS = "metrics"


def digest_of(key: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return sha256(key.encode()).hexdigest()


def create(name: str, scopes: Iterable[str]) -> str:
    key = new_api_key()
    ApiKey(id=digest_of(key), name=name, scopes=list(scopes)).save()
    return key


async def server_from(key: str) -> ApiKey:
    if server := await directory.api_key(digest_of(key)):
        return server
    raise unauthenticated("This API key is unknown or revoked.")
