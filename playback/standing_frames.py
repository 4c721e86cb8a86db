"""Frames that say how things stand. Each replaces the last on its topic."""

import msgspec
from msgspec.structs import asdict

from gifts.battles.state import BattleState
from wallet.transfers import now_ms


class Sender(msgspec.Struct):
    user: str
    name: str
    amount: int


class BoardFrame(msgspec.Struct, tag="leaderboard"):
    period: str
    currency: str
    top: list[Sender]

    @property
    def topic(self) -> str:
        return self.period

    @property
    def is_empty(self) -> bool:
        return not self.top

    def emptied(self) -> "BoardFrame":
        return BoardFrame(self.period, self.currency, [])

    def as_of_now(self) -> object:
        return self


class BattleFrame(msgspec.Struct):
    battle: BattleState | None
    titles: list[str] = []

    topic = "battle"

    @property
    def is_empty(self) -> bool:
        return self.battle is None

    def emptied(self) -> "BattleFrame":
        return BattleFrame(None)

    def as_of_now(self) -> object:
        if self.battle is None:
            return {"type": "battle", "battle": None}
        # Not only a time of day, since a phone's clock may be wrong.
        ends_in_ms = max(0, int(self.battle.ends_at.timestamp() * 1000) - now_ms())
        battle = {**asdict(self.battle), "titles": self.titles, "ends_in_ms": ends_in_ms}
        return {"type": "battle", "battle": battle}


Standing = BoardFrame | BattleFrame
