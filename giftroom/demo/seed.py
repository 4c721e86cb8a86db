"""The demo's rows are marked, and stay hidden from a stack that runs without `--demo`."""

from gifts.models import Gift, Lane, Room

GIFTS = (
    ("heart", "Heart", 1, Lane.COMBO),
    ("rose", "Rose", 10, Lane.COMBO),
    ("star", "Star", 100, Lane.BANNER),
    ("crown", "Crown", 500, Lane.BANNER),
    ("rocket", "Rocket", 1000, Lane.FULLSCREEN),
)
ROOMS = (("lobby", "Late-night lobby"), ("studio", "Music studio"))


def seed_demo() -> None:
    for gift_id, name, price, lane in GIFTS:
        icon_url = f"/static/demo/{gift_id}.svg"
        fields = {"name": name, "price": price, "lane": lane, "icon_url": icon_url, "demo": True}
        Gift.objects.get_or_create(id=gift_id, defaults=fields)
    for room_id, title in ROOMS:
        fields = {"title": title, "streamer": f"demo:{room_id}-host", "demo": True}
        Room.objects.get_or_create(id=room_id, defaults=fields)
