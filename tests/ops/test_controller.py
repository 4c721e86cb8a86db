import pytest

from gifts.models import Level
from ops.load.controller import Controller
from ops.load.measures import Measures
from ops.load.pulse import Pulse
from ops.models import ControllerSettings

CALM = {"sends_per_s": 100}


def levels_through(*phases, **limits):
    """Each phase is seconds and measures. Returns the second of each move, and where it led."""
    controller, level, moves, now_s = Controller(), Level.NORMAL, [], 0
    for seconds, measures in phases:
        for _ in range(seconds):
            taken = Measures(**(measures(now_s) if callable(measures) else measures))
            if move := controller.decide(level, taken, ControllerSettings(**limits), now_s):
                level = move.level
                moves.append((now_s, level))
            now_s += 1
    return moves


@pytest.mark.parametrize(
    "load", [{"sends_per_s": 50_001}, {"backlog": 200_001}, {"database_cpu_percent": 81}]
)
def test_load_is_met_with_heavy_until_it_has_been_calm_for_a_minute(load):
    assert levels_through((30, load), (100, CALM)) == [(20, "heavy"), (90, "normal")]


def test_spikes_change_nothing():
    assert levels_through(*[(19, {"database_cpu_percent": 99}), (1, CALM)] * 10) == []


def test_a_level_lasts_while_a_measure_is_just_under_its_threshold():
    phases = [(21, 81), (300, 57), (59, 10), (1, 79), (61, 56)]
    moves = levels_through(*((s, {"database_cpu_percent": cpu}) for s, cpu in phases))

    assert moves == [(20, "heavy"), (441, "normal")]


@pytest.mark.parametrize("symptom", [{"p99_ms": 501}, {"error_percent": 6}])
def test_a_sick_trickle_tries_light_first_and_a_sick_flood_does_not(symptom):
    assert levels_through((60, CALM | symptom)) == [(20, "light"), (41, "heavy")]
    assert levels_through((60, {"sends_per_s": 1001} | symptom)) == [(20, "heavy")]


@pytest.mark.parametrize(
    "measures",
    [
        {"sends_per_s": 2, "error_percent": 100},
        {"sends_per_s": 500, "error_percent": 50, "is_a_shard_down": True},
        lambda second: {"backlog": 900_000 - 1000 * second},
    ],
)
def test_no_room_is_paused_where_that_would_not_help(measures):
    assert levels_through((100, measures)) == []


@pytest.mark.parametrize(
    "measures",
    [
        lambda second: {"backlog": 210_000 + 1000 * second - 1500 * (second % 9 == 8)},
        lambda second: CALM | {"p99_ms": 1500, "database_cpu_percent": 78 + 4 * (second // 10 % 2)},
    ],
)
def test_overload_that_wavers_is_still_overload(measures):
    moves = levels_through((60, measures))

    assert (moves[0][0], moves[-1][1]) == (20, "heavy")


def test_light_is_left_at_once_when_it_would_refuse_a_crowd():
    crowd = {"sends_per_s": 9000, "p99_ms": 400}

    assert levels_through((25, CALM | {"p99_ms": 600}), (100, crowd)) == [
        (20, "light"),
        (25, "normal"),
    ]


def test_light_is_not_tried_on_top_of_a_backlog():
    def catching_up(second):
        return CALM | {"p99_ms": 600, "backlog": 900_000 - 1000 * second}

    assert levels_through((30, catching_up)) == [(20, "heavy")]


def test_a_controller_that_is_switched_off_lets_go():
    off, hot = ControllerSettings(enabled=False), Measures(database_cpu_percent=100)

    assert Controller().decide(Level.HEAVY, hot, off, 0).level == "normal"
    assert levels_through((100, {"backlog": 10**6}), enabled=False) == []


def test_the_pulse_adds_slots_up_and_interpolates_latency():
    within = {0.005: 0, 0.01: 50, 0.025: 90, 0.05: 90, 0.1: 100, float("inf"): 100}
    slot = {f"within:{s}".encode(): b"%d" % n for s, n in within.items()} | {b"errors": b"5"}
    pulse = Pulse([slot | {b"backlog:shard0": b"7"}, slot | {b"backlog:shard0": b"3"}])

    assert (pulse.sends_per_s, pulse.error_percent, pulse.backlog) == (50, 5, 7)
    assert [pulse.latency_ms(q) for q in (0.5, 0.99)] == pytest.approx([10, 95])


def test_calls_that_were_shed_count_as_errors():
    assert Pulse([{b"within:inf": b"60", b"errors": b"10", b"shed": b"40"}]).error_percent == 50
