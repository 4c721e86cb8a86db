"""Each fault of the other topologies once, and what only those topologies have."""

import socket
import time

import pytest

from giftroom.stack.local import LocalStack
from tests.client import Platform, eventually, query
from tests.faults import failovers
from tests.faults.arena import PRICE, ROOMS, open_arena
from tests.faults.failovers import FAILOVERS
from tests.faults.rounds import play_round
from tests.stack import assert_audit_passes
from tests.staff import Staff, rows_of, words

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def arena(request):
    with open_arena(topology=request.param) as arena:
        yield arena
        assert_audit_passes(arena.stack)


def on(*topologies):
    return pytest.mark.parametrize("arena", topologies, indirect=True)


@on("sentinel", "cluster", "standby")
def test_the_promises_hold_and_sends_work_again_within_ten_seconds(arena, subtests):
    for fault in (fault for fault in FAILOVERS if fault.topology == arena.topology):
        with subtests.test(fault.name):
            result = play_round(arena, fault, seconds=2.5, seed=1, longest_answer_s=2.9)

            assert result.complaints == []
            assert result.pause_s < 10
            assert result.verdict.acknowledged > 20


@on("cluster")
def test_a_slow_replica_is_counted_and_a_sound_one_has_each_order_before_its_answer(arena):
    arena.wait_until_at_rest()
    viewer, series = arena.viewer_on(0), 'giftroom_unreplicated_batches_total{shard="shard0"}'
    primary = failovers.primary_of(arena, "wallet")
    before = arena.platform.metric(series)
    arena.server(primary).config_resetstat()
    viewer.sends(ROOMS[0], "rose")
    assert arena.server(primary).info("commandstats")["cmdstat_wait"]["calls"] > 0

    with arena.frozen(failovers.replica_of(arena, primary)):
        viewer.sends(ROOMS[0], "rose", "rose")
    assert arena.platform.metric(series) >= before + 2


@on("sentinel")
@pytest.mark.parametrize("condition", ["killed", "frozen"])
def test_rooms_boards_and_celery_follow_the_bus(arena, condition):
    def runs():
        return query(arena.control_url, "SELECT COUNT(*) FROM ops_reconciliation")[0][0]

    arena.wait_until_at_rest()
    viewer, room = arena.viewer_on(0), arena.platform.new_room()
    old = failovers.primary_of(arena, "bus")
    with viewer.watch(room) as watching:
        viewer.send(room, "rose")
        watching.gifts(1)
        with getattr(arena, condition)(old):
            failovers.wait_for_successor(arena.stack, "bus", old)
            before, order = runs(), viewer.send(room, "rose").json()

            assert watching.next("gifts", seconds=10)["events"][0]["id"] == order["id"]
            board = f"rooms/{room}/leaderboard"
            eventually(lambda: f'"amount":{2 * PRICE}' in viewer.get(board).text)
            eventually(lambda: runs() > before + 1, seconds=90)


@on("standby")
def test_a_promotion_shows_in_the_metrics_and_ends_the_epoch(arena):
    def server_ids():
        names = ('giftroom_shard_server_id{shard="shard0"}', "giftroom_control_server_id")
        return set(map(arena.platform.metric, names))

    arena.wait_until_at_rest()
    [standby], epochs = arena.pair.standby.run("SELECT @@server_id AS id"), arena.epoch_prefixes()
    assert standby["id"] not in server_ids()
    failovers.destroy_mysql(arena, 0)

    eventually(lambda: server_ids() == {standby["id"]})
    arena.wait_until_at_rest()
    assert [a == b for a, b in zip(epochs, arena.epoch_prefixes(), strict=True)] == [False, True]
    arena.viewer_on(0).sends(arena.platform.new_room(), "rose")


@on("standby")
def test_reports_read_the_replica_while_it_keeps_up_and_money_never_does(arena):
    def reads():
        log = "SELECT argument FROM mysql.general_log WHERE argument LIKE 'SELECT %'"
        return "".join(str(row["argument"]) for row in standby.run(log))

    def statement():
        return rows_of(admin.get("wallets/statement.csv", user=viewer.id))

    standby, admin = arena.pair.standby, Staff(arena.stack, "reader")
    standby.run("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON")
    viewer = arena.viewer_on(0)
    arena.platform.refund(*viewer.sends(ROOMS[0], "rose")).raise_for_status()
    assert "wallet_" not in reads()

    assert len(statement()) == 3
    assert "rose" in words(admin.get("gifts/gift/"))
    assert "wallet_entry" in reads()
    assert "gifts_gift" in reads()

    standby.run("STOP REPLICA SQL_THREAD")
    viewer.sends(ROOMS[0], "rose")
    gift = arena.platform.new_gift(1)
    assert len(statement()) == 4
    assert gift in words(admin.get("gifts/gift/"))
    standby.run("START REPLICA SQL_THREAD")


def test_without_semi_synchronous_replication_the_checker_finds_losses():
    def destroy_unreplicated(arena, seconds):
        pair = arena.pair
        pair.primary.run(pair.primary.dialect["wait for the standby"].replace("ON", "OFF"))
        pair.standby.run("STOP REPLICA IO_THREAD")
        time.sleep(seconds)
        failovers.destroy_mysql(arena, 0)

    with open_arena(topology="standby") as arena:
        fault = FAILOVERS[-1]._replace(inflict=destroy_unreplicated)
        assert play_round(arena, fault, seconds=2, seed=1).verdict.lost > 0


@pytest.mark.parametrize("topology", ["sentinel", "cluster"])
def test_a_stack_keeps_its_roles_when_it_starts_again_on_other_ports(tmp_path, topology):
    stack = LocalStack(tmp_path, port=0, workers=1, demo=True, topology=topology)
    try:
        stack.start_servers()
        stack.start_applications()
        shards = [f"shard{number}" for number in range(stack.identity.shards)]
        primaries = {stack.topology.primary("wallet", shard) for shard in shards}
        assert len(primaries) == (3 if topology == "cluster" else 1)
        with Platform(stack.description()) as platform:
            viewer = platform.new_viewer(coins=10)
            viewer.send("lobby").raise_for_status()
        stack.programs.stop(old := stack.topology.primary("wallet"))
        failovers.wait_for_successor(stack, "wallet", old)
        promoted = stack.topology.primary("wallet")
        stack.stop()

        with socket.create_server(("127.0.0.1", stack.identity.ports[promoted])):
            stack = LocalStack(tmp_path, port=0, workers=1, demo=True)
            stack.start_servers()
        stack.start_applications()
        assert stack.topology.primary("wallet") == promoted
        with Platform(stack.description()) as platform:
            assert platform.new_viewer(user=viewer.id).send("lobby").json()["balance"] == 8
    finally:
        stack.stop()
