"""Half of shard0's buckets, the user's among them, go to an empty shard1.

pytest may load this before Django is set up, so the fixtures do their own imports.
"""

import pytest

pytest.register_assert_rewrite("tests.wallet.rebalancing.helpers")


@pytest.fixture
def shards(shards, monkeypatch):
    from ops.models import TurnoverMark
    from wallet.models import ShardState
    from wallet.rebalancing import moving
    from wallet.transfers import BUCKETS

    for shard, buckets in (("shard0", range(BUCKETS)), ("shard1", ())):
        ShardState.objects.using(shard).update(buckets=list(buckets))
        TurnoverMark.objects.create(shard=shard)
    monkeypatch.setattr(moving, "NOTICE_S", 0)
    monkeypatch.setattr(moving, "RETRY_AFTER_S", 0)


@pytest.fixture
def user(shards):
    from tests.wallet.rebalancing.helpers import name

    return name(moves=True)
