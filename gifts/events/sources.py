"""Each shard is a source of events, in commit order, and the battles' results are another."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, get_args

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from gifts.battles.state import BattleState
from gifts.events import shapes
from gifts.events.shapes import AnyEvent, GiftData, TopUpData
from gifts.ledger import details_of, refunded_gifts
from gifts.models import Battle, EventType
from wallet.books import feed
from wallet.books.feed import Position
from wallet.days import moment
from wallet.online.threads import threads_of
from wallet.transfers import Kind, Status, Transfer

BATTLES = "battles"
SPAN = 2000


class Reading(NamedTuple):
    span: int  # how many entries or results were read, of whatever type
    events: list[AnyEvent]
    end: Position
    has_more: bool


def all_sources() -> list[str]:
    return [BATTLES, *settings.SHARDS]


async def read_on(
    source: str, position: Position, types: Collection[str], *, most: int, span: int = SPAN
) -> Reading:
    """Up to `most` events of these types, or of all if none is named."""
    if source == BATTLES:
        return await threads_of(DEFAULT_DB_ALIAS).run(_results, position, types, min(most, span))
    return await threads_of(source).run(_entries, source, position, types, most, span)


def _entries(
    shard: str, position: Position, types: Collection[str], most: int, span: int
) -> Reading:
    seq = feed.seq_of(shard, position)
    wanted = {
        shape for shape in get_args(AnyEvent) if not types or shape.__struct_config__.tag in types
    }
    events: list[AnyEvent] = []
    read, is_at_end = 0, False
    # In growing steps: a few events may be all that is wanted, or lie far apart.
    while len(events) < most and read < span and not is_at_end:
        step = min(max(most, read), span - read)
        entries = feed.entries_after(shard, seq + read, step)
        is_at_end, refunded = len(entries) < step, refunded_gifts(shard, entries)
        for entry in entries:
            read += 1
            if (event := _event_of(entry, refunded)) and type(event) in wanted:
                events.append(event)
                if len(events) == most:
                    is_at_end &= entry is entries[-1]
                    break
    end = feed.position_at(shard, seq + read) if read else position
    return Reading(read, events, end, not is_at_end)


def _event_of(entry: Transfer, refunded: Mapping[str, Transfer]) -> AnyEvent | None:
    kind, at = entry.kind, moment(entry.at_ms)
    if kind is Kind.GIFT:
        shape = shapes.GiftVoided if entry.status is Status.VOIDED else shapes.GiftConfirmed
        return shape(entry.id, at, _gift_data(entry))
    if gift := refunded.get(entry.id):
        return shapes.GiftRefunded(entry.id, at, _gift_data(gift))
    if kind is Kind.TOPUP:
        return shapes.TopUpCredited(entry.id, at, _topup_data(entry))
    if kind is Kind.CHARGEBACK:
        return shapes.TopUpChargedBack(entry.id, at, _topup_data(entry))
    return None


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


def _results(position: Position, types: Collection[str], span: int) -> Reading:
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
    is_wanted = not types or EventType.BATTLE_FINISHED in types
    return Reading(len(battles), events if is_wanted else [], end, len(battles) == span)
