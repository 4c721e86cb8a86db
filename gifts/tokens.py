"""Viewers, and the JWTs with which the platform vouches for them."""

import time
from collections import OrderedDict
from functools import cache
from pathlib import Path
from secrets import token_urlsafe
from typing import Any

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, EllipticCurvePublicKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from django.conf import settings
from django.utils.crypto import salted_hmac

from gifts.inputs import ID_RULE, is_id
from wallet.refusals import Code, Refusal

API_KEY_PREFIX = "grk_"  # no JWT begins like this
MAX_TOKEN_LENGTH = 8192
MAX_NAME_LENGTH = 100
MAX_AVATAR_LENGTH = 500
MAX_REMEMBERED = 250_000


class Viewer(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    avatar: str | None
    watch_only: bool
    expires_at: float


# Checking a signature costs more than the rest of a send.
_remembered: OrderedDict[str, Viewer] = OrderedDict()


def bearer_in(authorization: bytes) -> str:
    scheme, _, credential = authorization.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not credential:
        raise unauthenticated("Send the header `Authorization: Bearer` with a token or an API key.")
    return credential.strip()


def viewer_from(token: str) -> Viewer:
    viewer = _remembered.get(token)
    if viewer is None:
        viewer = _remembered[token] = _viewer_in(_verified_claims(token))
        if len(_remembered) > MAX_REMEMBERED:
            _remembered.popitem(last=False)
    if viewer.expires_at <= time.time():
        raise unauthenticated("The token has expired.")
    return viewer


def issue(user: str, secret: str, lifetime_s: int, **claims: object) -> str:
    """In production the platform signs its own tokens; this serves the demo and the shell."""
    configured = {"aud": settings.JWT_AUDIENCE, "iss": settings.JWT_ISSUER}
    claims = {"sub": user, "exp": int(time.time()) + lifetime_s, **configured, **claims}
    return jwt.encode(
        {name: value for name, value in claims.items() if value}, jwt.Key.load(secret, "HS256")
    )


def new_api_key() -> str:
    return API_KEY_PREFIX + token_urlsafe(32)


def demo_secret() -> str:
    return salted_hmac("demo tokens", "", algorithm="sha256").hexdigest()


def unauthenticated(detail: str) -> Refusal:
    return Refusal(Code.UNAUTHENTICATED, detail)


@cache
def verifying_keys() -> list[jwt.Key]:
    """Each key with the one algorithm that it may verify, whatever a token's header claims."""
    secrets = [*settings.JWT_SECRETS, *([demo_secret()] if settings.DEMO else [])]
    return [
        *map(_public_key, settings.JWT_PUBLIC_KEYS),
        *(jwt.Key.load(s, "HS256") for s in secrets),
    ]


def _public_key(path: str) -> jwt.Key:
    key = load_pem_public_key(Path(path).read_bytes())
    if isinstance(key, RSAPublicKey):
        return jwt.Key.load(key, "RS256")
    if isinstance(key, EllipticCurvePublicKey) and isinstance(key.curve, SECP256R1):
        return jwt.Key.load(key, "ES256")
    raise ValueError(f"{path} is neither an RSA nor a P-256 key")


def _verified_claims(token: str) -> dict[str, Any]:
    if len(token) > MAX_TOKEN_LENGTH:
        raise unauthenticated(f"The token is longer than {MAX_TOKEN_LENGTH} characters.")
    for key in verifying_keys():
        try:
            return jwt.decode(
                token,
                key,
                [key.algorithm_name],
                audience=settings.JWT_AUDIENCE,
                issuer=settings.JWT_ISSUER,
                options={
                    "require": ["sub", "exp"],
                    "verify_aud": bool(settings.JWT_AUDIENCE),
                    # The platform's clock may be a little ahead of ours.
                    "verify_iat": False,
                },
            )
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
            continue
        except (jwt.InvalidTokenError, TypeError, OverflowError) as error:
            raise unauthenticated(f"The token is not valid: {_text(str(error), 200)}") from None
    raise unauthenticated("The token is not signed with a known key.")


def _viewer_in(claims: dict[str, Any]) -> Viewer:
    if not is_id(claims["sub"]):
        raise unauthenticated(f"The token's `sub` must be {ID_RULE}")
    avatar = _text(claims.get("avatar"), MAX_AVATAR_LENGTH + 1)
    return Viewer(
        id=claims["sub"],
        name=_text(claims.get("name"), MAX_NAME_LENGTH) or claims["sub"],
        avatar=avatar if 0 < len(avatar) <= MAX_AVATAR_LENGTH else None,
        watch_only=bool(claims.get("watch_only")),
        expires_at=min(int(claims["exp"]), 2**53),
    )


def _text(claim: object, max_length: int) -> str:
    """A name that the platform cut in the middle of an emoji holds half a surrogate pair."""
    return claim[:max_length].encode(errors="replace").decode() if isinstance(claim, str) else ""
