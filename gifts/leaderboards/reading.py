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


MOST_TOPS_KEPT = 2000

_decode = msgspec.msgpack.Decoder(
    tuple[str, list[tuple[list[Place] | bool, int, int] | bool]]
).decode


class _Tops(NamedTuple):
    """What has been read since the boards last changed, by board and number of places."""

    version: str
    places: dict[tuple[str, int], list[Place]]


_known = _Tops("", {})


async def read_boards(asks: Sequence[Ask]) -> list[Board | None]:
    """None for a board that is being rebuilt."""
    global _known
    now, known = now_ms(), _known
    periods = {span: period_of(span, now)[0] for span in {ask.span for ask in asks}}
    tops = [(board_of(ask.room, ask.currency, periods[ask.span]), ask.places) for ask in asks]
    wanted = [
        (top, "whole" if ask.span == "all" else "current", ask.member, top in known.places)
        for ask, top in zip(asks, tops, strict=True)
    ]
    arguments = len(settings.SHARDS), known.version, pack(wanted)
    version, replies = _decode(await script("boards").arun(bus(), [GENERATION], *arguments))
    if version != known.version:
        known = _Tops(version, {})
    boards: list[Board | None] = []
    for top, reply in zip(tops, replies, strict=True):
        if isinstance(reply, bool):
            boards.append(None)
            continue
        places, rank, amount = reply
        if isinstance(places, list):
            known.places[top] = places
        boards.append(Board(known.places[top], rank, amount))
    _known = known if len(known.places) <= MOST_TOPS_KEPT else _Tops("", {})
    return boards


_reads = Batcher(read_boards, gather_s=0.002)


async def read_board(ask: Ask) -> Board:
    if board := await _reads.submit(ask):
        return board
    raise refusals.unavailable("The leaderboards are being rebuilt from the ledger.")
