import sys
import time
from typing import Any

from django.conf import settings
from django.core.management import call_command

from giftroom.checks import refuse_bad_setup
from giftroom.demo.seed import seed_demo
from giftroom.demo.staff import provide_demo_staff
from gifts import api_keys
from gifts.api_keys import Scope
from gifts.leaderboards.following import follow_ledger
from gifts.models import ApiKey
from wallet.books.shards import read_state
from wallet.management.base import OperatorCommand
from wallet.models import Mode
from wallet.recovery import epochs
from wallet.recovery.steward import Steward


class Command(OperatorCommand):
    help = "Used by `up`: migrate, take in the secrets on standard input, and open the shards."

    def handle(self, *args: Any, **options: Any) -> None:
        refuse_bad_setup()
        call_command("migrate", verbosity=0)
        api_key, demo_password = sys.stdin.read().split()
        key_digest = api_keys.digest_of(api_key)
        key = ApiKey.objects.filter(id=key_digest).first() or ApiKey(
            id=key_digest, name="local stack"
        )
        key.scopes = list(Scope)
        key.save()
        if settings.DEMO:
            seed_demo()
            provide_demo_staff(demo_password)
        for shard in settings.SHARDS:
            self._open(shard)
            follow_ledger(shard)  # so that a short ledger's leaderboards answer at once

    def _open(self, shard: str) -> None:
        """Redis has just been started on purpose, so it needs no probation."""
        epochs.begin_closing(
            shard, read_state(shard).epoch, "the stack started", redis_failed=False
        )
        steward = Steward(shard)
        while (state := steward.step()[0]).mode == Mode.CLOSING or state.journal_owed:
            time.sleep(0.05)
        epochs.delete_dead_epochs(shard)
        epochs.reopen(shard, state.epoch)
