import asyncio

import pytest
import redis

from tests.wallet.helpers import (
    SHARD,
    balance,
    book,
    booked,
    cache,
    drain,
    fund,
    let_time_pass_in_cache,
    send,
    top_up,
    transfer,
)
from wallet.books import payments
from wallet.books.shards import known_shard_of
from wallet.books.wallets import read_snapshots
from wallet.cache.epoch import IDLE_MS, MAX_AGE_MS, CachedEpoch
from wallet.cache.protocol import decode_wallets, pack
from wallet.models import OutboxItem, PaymentClaim, Wallet
from wallet.online import crediting, orders, spending
from wallet.online.link import links
from wallet.recovery import outbox
from wallet.refusals import Code, Refusal
from wallet.transfers import HOUR_MS, MAX_CREDITED, Kind, Status, bucket_of, now_ms


def is_cached(user):
    return cache().read([user])[0].loaded


def refusal_of(web, work):
    with pytest.raises(Refusal) as caught:
        web(work)
    return caught.value


def test_an_order_is_pending_until_it_is_drained(web, user):
    fund(user, 100)
    order = web(send(user, 30)).transfer

    assert (web(balance(user)), booked(user).spent) == (70, 0)
    assert web(orders.find_order(order.id)).status is Status.PENDING
    drain()
    assert (web(balance(user)), booked(user).spent) == (70, 30)
    assert web(orders.find_order(order.id)).status is Status.CONFIRMED


def test_a_pending_order_cannot_be_refunded_yet(web, user):
    fund(user, 100)
    order = web(send(user, 30)).transfer

    refund = crediting.refund_order(order.id, reason="r", actor="test")
    assert refusal_of(web, refund).code == Code.ORDER_PENDING


def test_a_top_up_answers_with_a_balance_that_counts_undrained_orders(web, user):
    fund(user, 100)
    web(send(user, 30))

    assert web(top_up(user, 5)).transfer.balance == 75


def test_a_grant_cannot_take_the_key_of_an_undrained_order(web, user):
    fund(user, 100)
    web(send(user, 30, key="k"))

    grant = crediting.grant(user=user, currency="diamond", amount=1, reason="r", key="k")
    assert refusal_of(web, grant).code == Code.IDEMPOTENCY_MISMATCH


def test_an_idle_wallet_expires_but_never_with_undrained_orders(web, user):
    fund(user, 100)
    web(send(user, 30))

    let_time_pass_in_cache(user, IDLE_MS + 1)
    assert is_cached(user)
    drain()
    let_time_pass_in_cache(user, 0)
    assert not is_cached(user)
    assert web(balance(user)) == 70


def test_a_wallet_in_use_stays_but_not_beyond_a_day(web, user):
    fund(user, 100)
    for _ in range(MAX_AGE_MS // (IDLE_MS // 2) - 1):
        web(send(user, 1))
        drain()
        let_time_pass_in_cache(user, IDLE_MS // 2)
        assert is_cached(user)
    let_time_pass_in_cache(user, IDLE_MS // 2)

    assert not is_cached(user)


def test_a_stale_wallet_is_reloaded_only_after_its_drain(web, user):
    fund(user, 100)
    web(send(user, 100))
    cache().invalidate([user])

    async def spend_again():
        attempt = asyncio.create_task(send(user, 100))
        await asyncio.sleep(0.3)
        await asyncio.to_thread(drain)
        await attempt

    assert refusal_of(web, spend_again()).code == Code.INSUFFICIENT_BALANCE


def stub_for(user):
    return decode_wallets(cache()._run("read", [user], "load", pack([user]), 0))[0].nonce


def test_a_credit_that_overtakes_a_load_is_not_lost(web, user):
    fund(user, 100)
    nonce, snapshot = stub_for(user), read_snapshots(SHARD, [user])[user]
    web(top_up(user, 5))
    cache()._run("install", [user], pack([(nonce, snapshot)]))

    assert web(balance(user)) == 105


def test_a_slow_load_cannot_bring_back_spent_coins(web, user):
    fund(user, 100)
    nonce, snapshot = stub_for(user), read_snapshots(SHARD, [user])[user]
    web(send(user, 100))
    drain()
    let_time_pass_in_cache(user, IDLE_MS + 1)
    stub_for(user)
    cache()._run("install", [user], pack([(nonce, snapshot)]))

    assert web(balance(user)) == 0


def test_a_key_outlives_its_cached_wallet(web, user):
    fund(user, 100)
    first = web(send(user, 30, key="k"))
    drain()
    let_time_pass_in_cache(user, IDLE_MS + 1)
    repeat = web(send(user, 30, key="k"))

    assert repeat.replayed
    assert (repeat.transfer.id, repeat.transfer.balance) == (first.transfer.id, 70)
    assert repeat.status is first.status is Status.PENDING
    assert refusal_of(web, send(user, 31, key="k")).code == Code.IDEMPOTENCY_MISMATCH


@pytest.mark.parametrize("still_in_journal", [True, False])
@pytest.mark.parametrize(("age_hours", "charged"), [(24, 30), (25.5, 60)])
def test_a_key_holds_for_a_day_and_then_buys_a_gift_that_is_paid_for(
    web, user, still_in_journal, age_hours, charged
):
    fund(user, 100)
    long_ago = now_ms() - int(age_hours * HOUR_MS)
    if still_in_journal:
        web(send(user, 30, key="k", at_ms=long_ago))
    else:
        book(transfer(user, 30, key="k", at_ms=long_ago))
    web(send(user, 30, key="k"))
    assert web(send(user, 30, key="k")).replayed
    drain()

    assert booked(user).spent == charged


def test_large_balances_stay_exact(web, user):
    fund(user, 1)
    Wallet.objects.using(SHARD).update(credited=MAX_CREDITED - 1, spent=10**15 + 1)
    web(send(user, 10**12 - 1))
    expected = MAX_CREDITED - 1 - (10**15 + 1) - (10**12 - 1)

    assert web(balance(user)) == expected
    assert web(orders.orders_of(user, None, 1))[0].balance == expected


def test_past_the_backlog_limit_sends_are_refused_but_repeats_answered(web, user, settings):
    settings.BACKLOG_LIMIT = 2
    fund(user, 100)
    web(send(user, 1, key="k"))
    web(send(user, 1))

    assert refusal_of(web, send(user, 1)).code == Code.UNAVAILABLE
    assert web(send(user, 1, key="k")).replayed
    drain()
    assert web(send(user, 1)).transfer.balance == 97


def test_a_users_allowance_comes_back_with_time(web, user):
    fund(user, 1000)

    async def burst():
        sends = [send(user, 1, per_minute=120) for _ in range(121)]
        return await asyncio.gather(*sends, return_exceptions=True)

    assert [outcome.code for outcome in web(burst()) if isinstance(outcome, Refusal)] == [
        Code.RATE_LIMITED
    ]
    web(asyncio.sleep(0.55))
    assert not web(send(user, 1, per_minute=120)).replayed


def test_compensation_delivers_a_credit_that_missed_redis(web, user):
    assert web(balance(user)) == 0
    book(transfer(user, 100, Kind.GRANT))
    assert web(balance(user)) == 0

    assert outbox.compensate(SHARD) == 1
    assert web(balance(user)) == 100
    assert not OutboxItem.objects.using(SHARD).exists()


def test_a_repeat_finishes_a_top_up_that_stopped_after_its_claim(web, user, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(links[SHARD], "credit", None)
        with pytest.raises(TypeError):
            web(top_up(user, 5, "pay"))
    [claimed] = payments.claims_on(known_shard_of(bucket_of("pay")), ["pay"]).values()

    assert web(crediting.find_topup("pay")) is None
    assert refusal_of(web, top_up("another", 5, "pay")).code == Code.IDEMPOTENCY_MISMATCH
    assert web(top_up(user, 5, "pay")).transfer.id == claimed.id
    assert web(spending.balances(user)) == {"diamond": 5}


def test_pages_of_orders_stay_whole_while_they_are_drained(web, user):
    fund(user, 100)
    sent = [web(send(user, 1)).transfer.id for _ in range(3)]
    drain()
    sent += [web(send(user, 1)).transfer.id for _ in range(5)]

    listed = web(orders.orders_of(user, None, 2))
    listed += web(orders.orders_of(user, listed[-1].id, 2))
    drain()
    listed += web(orders.orders_of(user, listed[-1].id, 10))
    assert [order.id for order in listed] == sent[::-1]


def test_a_payment_whose_claim_was_lost_in_a_restore_is_not_credited_again(web, user):
    first = web(top_up(user, 5, "pay")).transfer
    PaymentClaim.objects.using(known_shard_of(bucket_of("pay"))).all().delete()
    repeat = web(top_up(user, 5, "pay"))

    assert (repeat.replayed, repeat.transfer.id, web(balance(user))) == (True, first.id, 5)
    assert web(crediting.find_topup("pay")).id == first.id
    assert first.holds_key_at(now_ms() + 10_000 * HOUR_MS)


def test_a_top_up_answers_only_once_it_is_spendable(web, user, monkeypatch):
    def fail_once(*args):
        monkeypatch.undo()
        raise redis.TimeoutError

    web(balance(user))
    monkeypatch.setattr(CachedEpoch, "update", fail_once)

    assert not web(top_up(user, 5)).replayed
    assert web(balance(user)) == 5
