"""No connection is made here, except to a receiver on loopback."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from gifts.events import addresses, deliveries, sources
from gifts.events.courier import Courier
from gifts.models import Webhook
from tests.client import unique
from tests.receiver import Receiver
from tests.wallet.helpers import SHARD, book, fund, sql, transfer
from wallet.books.feed import Position
from wallet.refusals import Refusal


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0",
     "224.0.0.1", "::1", "fd00::1", "fe80::1", "fec0::1",
     "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"],
)  # fmt: skip
def test_private_addresses_are_refused(address):
    with pytest.raises(Refusal, match="private"):
        addresses.check(ip_address(address), "https")


def test_plain_http_is_for_the_operators_own_networks(settings):
    settings.WEBHOOK_NETWORKS = ["10.1.0.0/16"]
    addresses.check(ip_address("10.1.2.3"), "http")
    addresses.check(ip_address("1.2.3.4"), "https")

    with pytest.raises(Refusal, match="https"):
        addresses.check(ip_address("1.2.3.4"), "http")


def test_the_address_is_checked_again_at_each_delivery(user, platform, settings):
    async def step():
        courier = Courier(webhook)
        async with courier.client:
            await courier.step(SHARD)

    with Receiver(platform, active=False) as receiver:
        webhook = Webhook.objects.create(
            id=unique(), url=receiver.url.replace("127.0.0.1", "localhost")
        )
        book(transfer(user, 5, journaled=True))
        asyncio.run(step())
        delivery = webhook.deliveries.get()
        assert ("private" in delivery.outcome, receiver.requests) == (True, [])

        settings.WEBHOOK_NETWORKS, receiver.secret = ["127.0.0.1/32", "::1/128"], webhook.secret
        deliveries.replay(webhook.id, delivery.id)
        asyncio.run(step())
        assert [event["type"] for event in receiver.events()] == ["gift.voided"]
        assert receiver.requests[0][0]["host"].startswith("localhost:")


@pytest.mark.parametrize(("certified", "outcome"), [("localhost", "204"), ("other", "mismatch")])
def test_tls_is_checked_against_the_name_and_not_the_address(
    user, platform, settings, tmp_path, certified, outcome
):
    async def step():
        courier = Courier(webhook)
        trusting = ssl.create_default_context(cafile=pem)
        async with httpx.AsyncClient(verify=trusting, trust_env=False) as courier.client:
            await courier.step(SHARD)

    pem, receiver = tmp_path / "tls.pem", Receiver(platform, active=False)
    pem.write_bytes(self_signed(certified))
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(pem)
    receiver.socket = serving.wrap_socket(receiver.socket, server_side=True)
    settings.WEBHOOK_NETWORKS = ["127.0.0.1/32", "::1/128"]
    with receiver:
        webhook = Webhook.objects.create(
            id=unique(), url=f"https://localhost:{receiver.server_port}/"
        )
        book(transfer(user, 5, journaled=True))
        asyncio.run(step())

    assert outcome in webhook.deliveries.get().outcome


def self_signed(host):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    draft = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return private + draft.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)


def test_two_workers_make_one_delivery_of_a_batch(user):
    webhook = Webhook.objects.create(id=unique(), url="")
    book(transfer(user, 5, journaled=True))
    position = deliveries.next_for(webhook, SHARD)
    reading = asyncio.run(sources.read_on(SHARD, position, (), most=10))

    assert [bool(deliveries.begin(webhook, SHARD, position, reading)) for _ in "ab"] == [
        True,
        False,
    ]
    assert deliveries.next_for(webhook, SHARD) is None
    Webhook.objects.filter(id=webhook.id).delete()
    assert deliveries.next_for(webhook, SHARD) is None


def test_a_reader_misses_nothing_after_a_restore_has_reused_its_numbers(user):
    fund(user, 100)
    book(transfer(user, 1), transfer(user, 2))
    end = asyncio.run(sources.read_on(SHARD, Position(), (), most=10)).end
    sql("TRUNCATE wallet_entry")
    sql("UPDATE wallet_shardstate SET last_seq = 0")
    book(*(transfer(user, amount) for amount in (3, 4, 5, 6)))

    assert [
        e.data.amount for e in asyncio.run(sources.read_on(SHARD, end, (), most=10)).events
    ] == [
        3,
        4,
        5,
        6,
    ]
