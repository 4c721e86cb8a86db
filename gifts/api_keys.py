"""The keys with which the platform's servers call. Only a key's hash is stored."""

from collections.abc import Sequence
from enum import StrEnum
from hashlib import sha256

from django.db import transaction

from gifts import trail
from gifts.directory import directory
from gifts.models import ApiKey
from gifts.tokens import new_api_key, unauthenticated
from gifts.trail import Action


class Scope(StrEnum):
    CATALOGUE = "catalogue"
    ROOMS = "rooms"
    TOPUPS = "topups"
    GRANTS = "grants"
    DEBITS = "debits"
    REFUNDS = "refunds"
    LARGE_REFUNDS = "large_refunds"
    CHARGEBACKS = "chargebacks"
    LIMITS = "limits"
    PAYOUTS = "payouts"
    WEBHOOKS = "webhooks"
    READ = "read"
    METRICS = "metrics"


# Every other scope moves money, shows it, or says who is paid.
HARMLESS_SCOPES = (Scope.CATALOGUE, Scope.METRICS)


def digest_of(key: str) -> str:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return sha256(key.encode()).hexdigest()


@transaction.atomic
def create(name: str, scopes: Sequence[str], *, actor: str) -> str:
    key = new_api_key()
    ApiKey(id=digest_of(key), name=name, scopes=list(scopes)).save()
    trail.record(actor, Action.ADD, f"apikey:{name}", scopes=scopes)
    return key


@transaction.atomic
def revoke(key: ApiKey, *, actor: str) -> None:
    key.revoked = True
    key.save()
    trail.record(actor, Action.CHANGE, f"apikey:{key.name}", changes={"revoked": [False, True]})


async def server_from(key: str) -> ApiKey:
    if server := await directory.api_key(digest_of(key)):
        return server
    raise unauthenticated("This API key is unknown or revoked.")
