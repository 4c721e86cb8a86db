"""Any sequence of top-ups, sends, refunds, freezes and upsets agrees with a plain dictionary."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.client import unique
from tests.wallet import helpers
from wallet.books.shards import read_state, shard_of_user
from wallet.cache.epoch import IDLE_MS
from wallet.models import Mode, Wallet
from wallet.online import crediting, restricting
from wallet.recovery import epochs, outbox
from wallet.refusals import Code, Refusal
from wallet.transfers import adjustment, new_id, now_ms

SHARDS = ("shard0", "shard1")
people = st.integers(0, 1)
names = st.sampled_from("aAb")


class Wallets(RuleBasedStateMachine):
    def __init__(self, web):
        super().__init__()
        self.web = web
        self.users = [unique("user") for _ in range(2)]
        self.balances = dict.fromkeys(self.users, 0)
        self.payments = {}
        self.orders = {}
        self.refunded = set()
        self.frozen = dict.fromkeys(self.users, False)

    def expect_refusal(self, work, code):
        with pytest.raises(Refusal) as caught:
            self.web(work)
        assert caught.value.code == code

    def expect_receipt(self, work, earlier, user, change):
        receipt = self.web(work)
        assert receipt.replayed == bool(earlier)
        if earlier:
            assert (receipt.transfer.id, receipt.transfer.balance) == (earlier.id, earlier.balance)
        else:
            self.balances[user] += change
            assert receipt.transfer.balance == self.balances[user]
        return receipt.transfer

    @rule(person=people, amount=st.sampled_from([5, 9]), payment=names)
    def top_up(self, person, amount, payment):
        user, earlier = self.users[person], self.payments.get(payment)
        work = helpers.top_up(user, amount, self.users[0] + payment)
        if earlier and (earlier.user, earlier.amount) != (user, amount):
            self.expect_refusal(work, Code.IDEMPOTENCY_MISMATCH)
        else:
            self.payments[payment] = self.expect_receipt(work, earlier, user, amount)

    @precondition(lambda self: self.payments)
    @rule(person=people, amount=st.sampled_from([2, 5]), key=names)
    def send(self, person, amount, key):
        user = self.users[person]
        earlier, work = self.orders.get((user, key)), helpers.send(user, amount, key)
        if earlier and earlier.amount != amount:
            self.expect_refusal(work, Code.IDEMPOTENCY_MISMATCH)
        elif not earlier and self.frozen[user]:
            self.expect_refusal(work, Code.WALLET_FROZEN)
        elif not earlier and amount > self.balances[user]:
            self.expect_refusal(work, Code.INSUFFICIENT_BALANCE)
        else:
            self.orders[user, key] = self.expect_receipt(work, earlier, user, -amount)

    @precondition(lambda self: self.orders)
    @rule(pick=st.integers(0, 5))
    def repeat(self, pick):
        (user, key), order = list(self.orders.items())[pick % len(self.orders)]
        self.expect_receipt(helpers.send(user, order.amount, key), order, user, 0)

    @precondition(lambda self: self.orders)
    @rule(pick=st.integers(0, 5))
    def refund(self, pick):
        order = list(self.orders.values())[pick % len(self.orders)]
        helpers.drain(shard_of_user(order.user))
        receipt = self.web(crediting.refund_order(order.id, reason="r", actor="test"))
        assert receipt.replayed == (order.id in self.refunded)
        if not receipt.replayed:
            self.refunded.add(order.id)
            self.balances[order.user] += order.amount

    @precondition(lambda self: self.orders)
    @rule(person=people)
    def freeze_or_unfreeze(self, person):
        user = self.users[person]
        self.frozen[user] ^= True
        self.web(restricting.set_frozen(user, frozen=self.frozen[user]))

    @precondition(lambda self: self.orders)
    @rule(person=people, change=st.sampled_from([-6, 3]))
    def adjust(self, person, change):
        user = self.users[person]
        shard, entry = (
            shard_of_user(user),
            adjustment(new_id(user, now_ms()), user, "diamond", change),
        )
        outbox.deliver_credits(shard, outbox.book_credits(shard, [entry, entry]))
        self.balances[user] += change

    @precondition(lambda self: self.orders)
    @rule(person=people, drained=st.booleans())
    def idle(self, person, drained):
        shard = shard_of_user(self.users[person])
        if drained:
            helpers.drain(shard)
        helpers.let_time_pass_in_cache(self.users[person], IDLE_MS + 1, shard)

    @precondition(lambda self: len(self.orders) > 1)
    @rule()
    def lose_redis(self):
        helpers.cache().redis.flushall()
        for shard in SHARDS:
            self.web(helpers.mode_becomes(Mode.DIRECT, shard))
        for shard in SHARDS:
            epochs.reopen(shard, read_state(shard).epoch)
            self.web(helpers.mode_becomes(Mode.CACHED, shard))

    @invariant()
    def balances_agree(self):
        assert {user: self.web(helpers.balance(user)) for user in self.users} == self.balances

    def teardown(self):
        for user, expected in self.balances.items():
            helpers.drain(shard_of_user(user))
            wallets = Wallet.objects.using(shard_of_user(user)).filter(user=user)
            assert sum(w.credited - w.spent - w.reclaimed for w in wallets) == expected


def test_the_wallet_agrees_with_a_simple_model(web):
    run_state_machine_as_test(
        lambda: Wallets(web), settings=settings(max_examples=25, stateful_step_count=25)
    )
    for shard in SHARDS:
        outbox.compensate(shard)
        assert helpers.audit(shard=shard)[0] == []
