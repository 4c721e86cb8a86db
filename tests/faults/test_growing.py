import time

import pytest

from giftroom.stack.servers import StackError
from tests.client import Platform, eventually, query, unique
from tests.faults.arena import open_arena
from tests.faults.growing import GROWTH
from tests.faults.rounds import play_round
from tests.receiver import Receiver
from tests.stack import LOCAL_WEBHOOKS, assert_audit_passes, running_stack
from tests.staff import Staff, rows_of, words
from wallet.activity import QUIET_AFTER_S
from wallet.cache.connections import connect

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("fault", GROWTH[3:5] + GROWTH[-1:], ids=lambda fault: fault.name)
def test_two_shards_become_four_under_load(fault):
    with open_arena(topology="growing") as arena:
        result = play_round(arena, fault, seconds=2, seed=1, longest_answer_s=2.9)

        assert result.complaints == []
        assert 0 < result.moving_wait_s < 10
        assert_audit_passes(arena.stack)


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """One shard that has become eight. Alice has moved twice, and sent a rose on each shard."""
    folder, orders = tmp_path_factory.mktemp("grown"), []
    for shards, retired in ((1, ()), (2, ("--retire", "shard0")), (8, ("--retire", "shard1"))):
        with (
            running_stack(folder, LOCAL_WEBHOOKS, shards=shards, keeps_folder=True) as stack,
            Platform(stack.description()) as platform,
        ):
            eventually(lambda s=stack, r=retired: s.run("rebalance", *r).returncode == 0, 60)
            alice = platform.new_viewer(coins=100, user="alice")
            orders += alice.sends("lobby", "rose", key=f"key-{shards}")
            if shards == 8:
                yield stack, platform, alice, orders
                assert_audit_passes(stack)


def go_quiet():
    time.sleep(QUIET_AFTER_S + 2)


def test_a_user_who_moved_twice_has_their_whole_history(grown):
    stack, _, alice, orders = grown
    support = Staff(stack, "demo-support")
    statement = rows_of(support.get("wallets/statement.csv", user="alice"))

    assert [order["id"] for order in alice.everything("orders?limit=1")] == orders[::-1]
    assert [int(row["balance"]) for row in statement] == [270, 280, 180, 190, 90, 100]
    assert [bool(row["shard"]) for row in statement] == [True] * 2 + [False] * 4
    assert alice.send("lobby", "rose", key="key-1").json()["id"] == orders[0]
    assert "Rose" in words(support.get("wallets/wallet/", user="alice")).title()


def test_quiet_shards_hold_few_connections(grown):
    stack, platform, *_ = grown
    by_shard = "SELECT COUNT(*) FROM information_schema.processlist WHERE db LIKE '%shard%'"

    eventually(lambda: query(stack.identity.database_urls[0], by_shard)[0][0] <= 8 + 4, 90)
    assert [*platform.get(f"{stack.url}/readyz").json()["shards"].values()].count("idle") == 4


def test_quiet_shards_wake_for_staff_battles_boards_and_webhooks(grown):
    """Each comes well within the minute after which a quiet shard is visited anyway."""
    stack, platform, alice, orders = grown
    support, battle = Staff(stack, "demo-support"), f"battles/{unique()}"
    with Receiver(platform, types=["gift.refunded"]) as receiver:
        go_quiet()
        page = support.get("wallets/refund/", user="alice", order=orders[0])
        support.submit(page, reason="r")
        receiver.waits_for(f"{orders[0]}r")
        go_quiet()
        platform.post(f"{receiver.path}/replay", {"since": "2020-01-01T00:00:00Z"})
        eventually(lambda: len(receiver.events()) == 2)

    with connect(stack.identity.redis_url("bus-redis")) as bus:
        bus.flushall()
    eventually(lambda: '"amount":20' in alice.get("rooms/lobby/leaderboard").text)
    go_quiet()
    platform.put(battle, {"rooms": ["lobby", "studio"], "seconds": 600}).raise_for_status()
    platform.post(f"{battle}/end").raise_for_status()
    eventually(lambda: platform.get(battle).json()["status"] == "finished")


def test_a_stack_never_loses_a_shard(tmp_path):
    (tmp_path / "identity.json").write_text('{"shards": 4, "ports": {"mysql": 1}}')
    with (
        pytest.raises(StackError, match="none can be removed"),
        running_stack(tmp_path, {}, shards=2),
    ):
        pass
