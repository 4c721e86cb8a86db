"""What staff do about a dead letter, from the admin or a shell."""

from gifts import trail
from gifts.trail import Action
from wallet.books import dead_letters
from wallet.models import DeadLetter


def record_of(letter: DeadLetter) -> str:
    return bytes(letter.record).decode(errors="backslashreplace")


def retry_letter(shard: str, letter: DeadLetter, *, actor: str) -> bool:
    """Says whether the letter is gone."""
    with trail.recorded(actor, Action.RETRY_LETTER, _subject(shard, letter), order=letter.order_id):
        return dead_letters.retry(shard, letter.pk)


def void_letter(shard: str, letter: DeadLetter, *, actor: str, reason: str) -> bool:
    """Says whether the ledger took the order as `voided`. The trail keeps its record anyway."""
    facts = {"order": letter.order_id, "record": record_of(letter)}
    with trail.recorded(actor, Action.VOID_LETTER, _subject(shard, letter), reason, **facts):
        return dead_letters.void(shard, letter.pk, reason)


def _subject(shard: str, letter: DeadLetter) -> str:
    return f"user:{letter.user}" if letter.user else f"shard:{shard}"
