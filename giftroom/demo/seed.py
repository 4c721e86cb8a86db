"""The demo's rows are marked, and stay hidden from a stack that runs without `--demo`."""

from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from gifts.models import Gift, Lane, Room


class DemoGift(NamedTuple):
    id: str
    price: int
    lane: Lane
    effect_ms: int = 0


GIFTS = (
    DemoGift("heart", 1, Lane.COMBO),
    DemoGift("rose", 10, Lane.COMBO),
    DemoGift("lollipop", 30, Lane.BANNER),
    DemoGift("star", 100, Lane.BANNER),
    DemoGift("crown", 500, Lane.BANNER),
    DemoGift("fireworks", 800, Lane.FULLSCREEN, 3500),
    DemoGift("rocket", 1000, Lane.FULLSCREEN, 4000),
    DemoGift("planet", 3000, Lane.FULLSCREEN, 5000),
)
ROOMS = {"lobby": "Late-night lobby", "studio": "Music studio"}


def seed_demo() -> None:
    for gift in GIFTS:
        fields = {"name": gift.id.title(), "price": gift.price, "lane": gift.lane, "demo": True}
        fields["icon_url"] = f"/static/demo/{gift.id}.svg"
        row, is_new = Gift.objects.get_or_create(id=gift.id, defaults=fields)
        # An upgrade may bring a new file, and the client refuses one whose hash is not the stated.
        has_own_effect = row.effect and row.effect["url"].startswith("/static/demo/")
        if gift.effect_ms and (is_new or has_own_effect):
            row.effect = _effect_of(gift)
            row.save()
    for room_id, title in ROOMS.items():
        fields = {"title": title, "streamer": f"demo:{room_id}-host", "demo": True}
        Room.objects.get_or_create(id=room_id, defaults=fields)


def _effect_of(gift: DemoGift) -> dict[str, object]:
    name = f"{gift.id}-effect.svg"
    return {
        "url": f"/static/demo/{name}",
        "format": "svg",
        "sha256": sha256((files("giftroom.demo") / "static" / name).read_bytes()).hexdigest(),
        "duration_ms": gift.effect_ms,
    }
