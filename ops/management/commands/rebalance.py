from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import DEFAULT_DB_ALIAS

from gifts import trail
from gifts.trail import Action
from ops.models import TurnoverMark
from ops.moving.importing import BUCKETS_LOCK
from wallet.audit.moves import check_moves
from wallet.management.base import OperatorCommand
from wallet.named_locks import named_lock
from wallet.rebalancing.moving import carry_out
from wallet.rebalancing.plan import CannotMove, Move, remaining_moves
from wallet.transfers import HOUR_MS, now_ms

# A monthly cap is worked out from the month's orders.
FEWEST_DAYS = 35


class Command(OperatorCommand):
    help = "Spread the buckets evenly over the shards, while gifts flow. After a crash, repeat it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="only list the moves")
        parser.add_argument(
            "--retire",
            action="append",
            default=[],
            choices=settings.SHARDS,
            metavar="SHARD",
            help="move every bucket off this shard, which then only keeps its ledger",
        )
        parser.add_argument(
            "--order-days",
            type=int,
            metavar="DAYS",
            help="users leave older orders behind, and can no longer see or be refunded them",
        )

    def handle(self, *args: Any, retire: list[str], order_days: int | None, **options: Any) -> None:
        if order_days is not None and order_days < FEWEST_DAYS:
            raise CommandError(f"--order-days must be at least {FEWEST_DAYS}.")
        orders_from_ms = max(now_ms() - order_days * 24 * HOUR_MS, 0) if order_days else 0
        try:
            if options["dry_run"]:
                moves = [f"Would move {move}." for move in remaining_moves(retire)]
                self.stdout.write("\n".join(moves) or "There is nothing to move.")
                return
            with named_lock(DEFAULT_DB_ALIAS, BUCKETS_LOCK):
                for move in remaining_moves(retire):
                    self._move(move, orders_from_ms)
        except CannotMove as error:
            raise CommandError(error) from None
        if differences := list(check_moves()):
            raise CommandError("\n".join(map(str, differences)))
        self.stdout.write("Nothing is left to move, and every wallet arrived as it left.")

    def _move(self, move: Move, orders_from_ms: int) -> None:
        if not TurnoverMark.objects.filter(shard=move.target).exists():
            raise CannotMove(
                f"No worker tends {move.target}. Restart the workers with the new "
                "GIFTROOM_SHARD_URLS first."
            )
        subject = f"shard:{move.source}"
        trail.record(trail.shell_user(), Action.STEER_SHARD, subject, command=f"move {move}")
        self.stdout.write(f"Moving {move}.")
        self.stdout.flush()
        paused_s = carry_out(move, orders_from_ms, self.progress)
        self.stdout.write(f"Moved. Their users waited {paused_s:.1f} s.")
