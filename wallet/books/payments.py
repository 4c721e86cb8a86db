"""A payment is claimed on the shard of its id, so that no two users can be credited for it."""

from collections.abc import Sequence

from wallet.books import bulk
from wallet.books.shards import locked, note_amendments
from wallet.refusals import Moving
from wallet.transfers import Transfer, bucket_of, decode_record, encode_record


def claim(shard: str, wanted: Sequence[tuple[str, Transfer]]) -> list[Transfer | Moving]:
    """For each payment id, the top-up that claimed it first: the one given, if it is new."""
    with locked(shard) as state:
        served = state.served
        own = [pair for pair in wanted if bucket_of(pair[0]) in served]
        claimed = claims_on(shard, [payment_id for payment_id, _ in own])
        new = []
        for payment_id, topup in own:
            if payment_id not in claimed:
                claimed[payment_id] = topup
                new.append((payment_id, encode_record(topup).decode()))
        bulk.insert(shard, "wallet_paymentclaim", ("payment_id", "record"), new)
        note_amendments(state, [payment_id for payment_id, _ in new])
    return [claimed.get(payment_id) or Moving() for payment_id, _ in wanted]


def claims_on(shard: str, payment_ids: Sequence[str]) -> dict[str, Transfer]:
    sql = "SELECT payment_id, record FROM wallet_paymentclaim WHERE payment_id IN %s"
    claims = bulk.select(shard, sql, tuple(payment_ids)) if payment_ids else ()
    return {payment_id: decode_record(record) for payment_id, record in claims}
