"""Each shard is a source of events, in commit order, and the battles' results are another."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from gifts.battles.state import BattleState
from gifts.events import shapes
from gifts.events.shapes import AnyEvent, GiftData, TopUpData
from gifts.ledger import details_of, refunded_gifts
from gifts.models import Battle
from wallet.books import feed
from wallet.books.feed import Position
from wallet.days import moment
from wallet.online.threads import threads_of
from wallet.transfers import Kind, Status, Transfer

BATTLES = "battles"


class Reading(NamedTuple):
    span: int  # how many entries or results were read, of whatever type
    events: list[AnyEvent]
    end: Position


def all_sources() -> list[str]:
    return [BATTLES, *settings.SHARDS]


async def read_on(source: str, position: Position, span: int, types: Collection[str]) -> Reading:
    database = DEFAULT_DB_ALIAS if source == BATTLES else source
    read = _results if source == BATTLES else _entries
    reading = await threads_of(database).run(read, source, position, span)
    if not types:
        return reading
    return reading._replace(events=[e for e in reading.events if e.__struct_config__.tag in types])


def _entries(shard: str, position: Position, span: int) -> Reading:
    seq = feed.seq_of(shard, position)
    entries = feed.entries_after(shard, seq, span)
    end = feed.position_at(shard, seq + len(entries)) if entries else position
    return Reading(len(entries), list(_events_of(shard, entries)), end)


def _events_of(shard: str, entries: Sequence[Transfer]) -> Iterator[AnyEvent]:
    refunded = refunded_gifts(shard, entries)
    for entry in entries:
        kind, at = entry.kind, moment(entry.at_ms)
        if kind is Kind.GIFT:
            shape = shapes.GiftVoided if entry.status is Status.VOIDED else shapes.GiftConfirmed
            yield shape(entry.id, at, _gift_data(entry))
        elif gift := refunded.get(entry.id):
            yield shapes.GiftRefunded(entry.id, at, _gift_data(gift))
        elif kind is Kind.TOPUP:
            yield shapes.TopUpCredited(entry.id, at, _topup_data(entry))
        elif kind is Kind.CHARGEBACK:
            yield shapes.TopUpChargedBack(entry.id, at, _topup_data(entry))


def _gift_data(gift: Transfer) -> GiftData:
    if d := details_of(gift):
        return GiftData(
            gift.id, gift.user, gift.room, gift.currency, gift.amount,
            d.to, d.gift, d.quantity, d.share_bps, d.anonymous,
        )  # fmt: skip
    return GiftData(gift.id, gift.user, gift.room, gift.currency, gift.amount)


def _topup_data(entry: Transfer) -> TopUpData:
    topup = entry.id.removesuffix("r")
    return TopUpData(topup, entry.user, entry.currency, entry.amount, entry.facts.get("payment_id"))


def _results(source: str, position: Position, span: int) -> Reading:
    results = Battle.objects.exclude(result_seq=None).order_by("result_seq")
    seq = position.seq
    if not results.filter(result_seq=seq, finished_ms=position.booked_ms).exists():
        before = results.filter(finished_ms__lt=position.booked_ms).last()
        seq = (before and before.result_seq) or 0
    battles = list(results.filter(result_seq__gt=seq)[:span])
    events: list[AnyEvent] = [
        shapes.BattleFinished(f"battle:{b.id}", moment(b.ends_ms), BattleState.of(b))
        for b in battles
    ]
    end = Position(seq + len(battles), battles[-1].finished_ms or 0) if battles else position
    return Reading(len(battles), events, end)
