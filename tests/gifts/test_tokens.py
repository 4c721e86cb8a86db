import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from gifts import tokens
from tests.client import unique
from wallet.refusals import Refusal

OLD, NEW = "o" * 32, "n" * 32


@pytest.fixture(autouse=True)
def fresh_keys(settings):
    settings.JWT_SECRETS = [NEW]
    tokens.verifying_keys.cache_clear()
    yield
    tokens.verifying_keys.cache_clear()


def signed(key=NEW, algorithm="HS256", **claims):
    return jwt.encode({"sub": unique(), "exp": time.time() + 60, **claims}, key, algorithm)


def is_accepted(token):
    try:
        return bool(tokens.viewer_from(token))
    except Refusal:
        return False


def test_both_secrets_work_during_a_rotation(settings):
    assert not is_accepted(signed(OLD))
    settings.JWT_SECRETS = [NEW, OLD]
    tokens.verifying_keys.cache_clear()

    assert is_accepted(signed(OLD))
    assert is_accepted(signed(NEW))


def test_rsa_and_ec_public_keys_verify_only_their_own_tokens(settings, tmp_path):
    keys = {
        "RS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
    }
    for name, key in keys.items():
        pem = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        (tmp_path / name).write_bytes(pem)
    settings.JWT_PUBLIC_KEYS = [str(tmp_path / name) for name in keys]

    assert all(is_accepted(signed(key, algorithm)) for algorithm, key in keys.items())
    assert is_accepted(signed())
    assert not is_accepted(signed(ec.generate_private_key(ec.SECP256R1()), "ES256"))


def test_audience_and_issuer_count_only_when_configured(settings):
    assert is_accepted(signed(aud="other", iss="other"))
    settings.JWT_AUDIENCE, settings.JWT_ISSUER = "gifts", "platform"

    assert is_accepted(signed(aud="gifts", iss="platform"))
    assert is_accepted(tokens.issue("u", NEW, 60))
    assert not is_accepted(signed(aud="other", iss="platform"))
    assert not is_accepted(signed(aud="gifts"))


def test_a_demo_token_is_worthless_without_the_demo():
    assert not is_accepted(signed(tokens.demo_secret()))


@pytest.mark.parametrize(
    ("claim", "name"),
    [("小明 🎉", "小明 🎉"), ("cut \ud83c", "cut ?"), ("x" * 999, "x" * 100), (7, "u")],
)
def test_any_name_becomes_sound_text(claim, name):
    assert tokens.viewer_from(signed(sub="u", name=claim)).name == name
