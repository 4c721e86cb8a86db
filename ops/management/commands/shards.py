from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import Error
from redis import RedisError

from gifts import trail
from gifts.trail import Action
from wallet.books.shards import read_state, shard_of_user
from wallet.cache.epoch import CachedEpoch
from wallet.management.base import OperatorCommand
from wallet.models import Member, Mode
from wallet.recovery import epochs


class Command(OperatorCommand):
    help = "Show the shards, force or release direct mode, or rebuild the cache from MySQL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = ["status", "direct", "auto", "rebuild"]
        parser.add_argument("action", nargs="?", default="status", choices=actions)
        which = parser.add_mutually_exclusive_group()
        which.add_argument("--shard", choices=settings.SHARDS, help="only this shard")
        which.add_argument("--user", help="only the shard that holds this user")

    def handle(
        self, *args: Any, action: str, shard: str | None, user: str | None, **options: Any
    ) -> None:
        only = shard_of_user(user) if user else shard
        down = []
        for name in [only] if only else settings.SHARDS:
            try:
                if action != "status":
                    self._record(name, action)
                    self._act(name, action)
                self.stdout.write(f"{name}: {self._describe(name)}")
            except Error as error:
                self.stdout.write(f"{name}: down ({error})")
                down.append(name)
        if down:
            raise CommandError(f"Out of reach: {', '.join(down)}.")

    def _record(self, shard: str, action: str) -> None:
        """In an emergency this command must work without the control database."""
        try:
            trail.record(trail.shell_user(), Action.STEER_SHARD, f"shard:{shard}", command=action)
        except Error as error:
            self.stderr.write(f"The audit trail is out of reach, and will lack this: {error}")

    def _act(self, shard: str, action: str) -> None:
        if action == "rebuild":
            epoch = read_state(shard).epoch
            epochs.begin_closing(shard, epoch, "staff rebuilt the cache", redis_failed=False)
        else:
            epochs.force_direct(shard, forced=action == "direct")

    def _describe(self, shard: str) -> str:
        state = read_state(shard)
        facts = [state.mode, f"{len(state.buckets)} buckets", f"{state.last_seq:,} entries"]
        if state.mode == Mode.CACHED:
            facts.append(f"{Member.objects.using(shard).count()} web processes")
            try:
                facts.append(f"backlog {CachedEpoch(shard, state.epoch).progress().backlog:,}")
            except RedisError:
                facts.append("Redis out of reach")
        elif state.close_reason:
            facts.append(f"since {state.close_reason}")
        if state.forced_direct:
            facts.append("direct mode is forced")
        elif state.is_held_direct:
            facts.append("the system level is light")
        if state.leaving:
            facts.append(f"{len(state.leaving)} buckets are moving to {state.leaving_for}")
        if state.journal_owed:
            facts.append("waiting for the closed journal")
        return ", ".join(facts)
