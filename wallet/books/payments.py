"""A payment is claimed on the shard of its id, so that no two users can be credited for it."""

from collections.abc import Sequence

from wallet.books.shards import locked
from wallet.models import PaymentClaim
from wallet.transfers import Transfer, decode_record, encode_record


def claim(shard: str, wanted: Sequence[tuple[str, Transfer]]) -> list[Transfer]:
    """For each payment id, the top-up that claimed it first: the one given, if it is new."""
    with locked(shard):
        claimed = claims_on(shard, [payment_id for payment_id, _ in wanted])
        new = []
        for payment_id, topup in wanted:
            if payment_id not in claimed:
                claimed[payment_id] = topup
                new.append(PaymentClaim(payment_id=payment_id, record=encode_record(topup)))
        PaymentClaim.objects.using(shard).bulk_create(new)
    return [claimed[payment_id] for payment_id, _ in wanted]


def claims_on(shard: str, payment_ids: Sequence[str]) -> dict[str, Transfer]:
    claims = PaymentClaim.objects.using(shard).filter(payment_id__in=payment_ids)
    return {claim.payment_id: decode_record(claim.record) for claim in claims}
