import asyncio

import pytest

from gifts.admission import BURST_IN_OVERLOAD, LARGEST_BURST, TICKETS_PER_TURN, Admission


def admitted_by_turn(arrivals):
    async def turns():
        admission, admitted = Admission(), []
        for count in arrivals:
            admitted.append(sum(admission.admits() for _ in range(count)))
            await asyncio.sleep(0)
        return admitted

    return asyncio.run(turns())


def test_a_burst_is_taken_whole_and_so_is_the_next_after_a_lull():
    arrivals = [LARGEST_BURST, *[0] * 100, LARGEST_BURST]
    assert admitted_by_turn(arrivals) == arrivals


def test_a_loop_that_keeps_up_refuses_nothing():
    arrivals = [TICKETS_PER_TURN] * 500
    assert admitted_by_turn(arrivals) == arrivals


def test_a_loop_that_stays_behind_takes_only_its_tickets():
    assert admitted_by_turn([100] * 200)[100:] == [TICKETS_PER_TURN] * 100


@pytest.mark.parametrize(("lasts_s", "admitted"), [(60, BURST_IN_OVERLOAD), (0, LARGEST_BURST)])
def test_a_lull_lets_a_whole_burst_in_only_once_the_overload_is_over(
    monkeypatch, lasts_s, admitted
):
    monkeypatch.setattr("gifts.admission.OVERLOAD_LASTS_S", lasts_s)
    assert admitted_by_turn([3000, *[0] * 100, 3000])[-1] == admitted
