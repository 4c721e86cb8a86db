from hypothesis import given
from hypothesis import strategies as st

from tests.wallet.helpers import SHARD, book, fund, sql, transfer
from wallet.books import feed, recent
from wallet.books.rows import as_transfers
from wallet.models import Entry


def drain_a_batch(user, amount):
    book(*(transfer(user, amount, journaled=True) for _ in range(recent.FEWEST_IN_A_RUN)))


def test_the_feed_is_the_ledger_whatever_this_process_remembers(user):
    for amount in (1, 2):
        drain_a_batch(user, amount)
    sql("TRUNCATE wallet_entry")
    sql("UPDATE wallet_shardstate SET last_seq = 0")
    for amount in (3, 4, 5):
        drain_a_batch(user, amount)
        drain_a_batch(user, amount)
        fund(user, 100)
    ledger = as_transfers(Entry.objects.using(SHARD).order_by("seq"))
    assert len(recent.runs_within(SHARD, 0, 200)) >= 8

    @given(st.integers(0, 130), st.integers(0, 130))
    def reads_like_the_ledger(seq, limit):
        assert feed.entries_after(SHARD, seq, limit) == ledger[seq : seq + limit]

    reads_like_the_ledger()


@given(st.lists(st.text("'\"\\%s\0\n\x1a);é😀", max_size=6), min_size=1, max_size=3))
def test_any_text_is_stored_as_it_is(user, texts):
    receipts = book(*(transfer(user, 1, journaled=True, details=text) for text in texts))
    stored = Entry.objects.using(SHARD).filter(id__in=[each.transfer.id for each in receipts])

    assert list(stored.order_by("seq").values_list("details", flat=True)) == texts
