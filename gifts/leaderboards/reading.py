from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from django.conf import settings

from gifts.bus import bus, script
from gifts.leaderboards.keys import GENERATION, Span, board_of, period_of
from wallet import refusals
from wallet.cache.protocol import pack
from wallet.online.batching import Batcher
from wallet.transfers import now_ms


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


_decode = msgspec.msgpack.Decoder(list[Board | bool]).decode


async def read_boards(asks: Sequence[Ask]) -> list[Board | None]:
    """None for a board that is being rebuilt."""
    now, distinct = now_ms(), list(set(asks))
    periods = {span: period_of(span, now)[0] for span in {ask.span for ask in distinct}}
    wanted = [
        (board_of(room, currency, periods[span]), "whole" if span == "all" else "current", *rest)
        for room, currency, span, *rest in distinct
    ]
    boards = _decode(
        await script("boards").arun(bus(), [GENERATION], len(settings.SHARDS), pack(wanted))
    )
    found = {
        ask: board for ask, board in zip(distinct, boards, strict=True) if isinstance(board, Board)
    }
    return [found.get(ask) for ask in asks]


_reads = Batcher(read_boards, gather_s=0.002)


async def read_board(ask: Ask) -> Board:
    if board := await _reads.submit(ask):
        return board
    raise refusals.unavailable("The leaderboards are being rebuilt from the ledger.")
