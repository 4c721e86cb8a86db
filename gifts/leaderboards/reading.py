from collections.abc import MutableMapping, Sequence
from typing import NamedTuple

import msgspec
from cachetools import FIFOCache
from django.conf import settings

from gifts.bus import bus, script
from gifts.leaderboards.keys import GENERATION, Span, board_of, period_of
from wallet import refusals
from wallet.cache.protocol import pack
from wallet.online.batching import Batcher
from wallet.transfers import now_ms

MOST_TOPS_KEPT = 2000


class Ask(NamedTuple):
    room: str  # `ALL_ROOMS` asks for the top rooms
    currency: str
    span: Span
    places: int
    member: str = ""  # whose rank is wanted


class Place(NamedTuple):
    member: str
    name: str
    amount: int


class Board(NamedTuple):
    places: list[Place]
    rank: int  # 0 for a member who is not on it
    amount: int


# For each ask: the places unless we have them, a rank and an amount. Or false.
_Reply = tuple[list[Place] | bool, int, int] | bool
_decode = msgspec.msgpack.Decoder(tuple[str, list[_Reply]]).decode
# By board and number of places, with the version of the boards in which they were read.
_tops: MutableMapping[tuple[str, int], tuple[str, list[Place]]] = FIFOCache(MOST_TOPS_KEPT)


async def read_boards(asks: Sequence[Ask]) -> list[Board | None]:
    """None for a board that is being rebuilt."""
    now = now_ms()
    periods = {span: period_of(span, now)[0] for span in {ask.span for ask in asks}}
    tops = [(board_of(ask.room, ask.currency, periods[ask.span]), ask.places) for ask in asks]
    known = {top: _tops.get(top, ("", [])) for top in tops}
    wanted = [
        (*top, "whole" if ask.span == "all" else "current", ask.member, known[top][0])
        for ask, top in zip(asks, tops, strict=True)
    ]
    version, replies = _decode(
        await script("boards").arun(bus(), [GENERATION], len(settings.SHARDS), pack(wanted))
    )

    def board_in(reply: _Reply, top: tuple[str, int]) -> Board | None:
        if isinstance(reply, bool):
            return None
        places, rank, amount = reply
        if isinstance(places, list):
            _tops[top] = known[top] = version, places
        return Board(known[top][1], rank, amount)

    return list(map(board_in, replies, tops))


_reads = Batcher(read_boards, gather_s=0.002)


async def read_board(ask: Ask) -> Board:
    if board := await _reads.submit(ask):
        return board
    raise refusals.unavailable("The leaderboards are being rebuilt from the ledger.")
