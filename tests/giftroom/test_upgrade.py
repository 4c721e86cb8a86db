import pytest

from giftroom.stack.local import LocalStack
from tests.client import query

OLD_ROOM = """INSERT INTO gifts_room (revision, id, streamer, cohosts, title, core, paused,
    paused_by_staff, sends_per_second, overlay_digest, demo)
    VALUES (0, %s, 's', '[]', '', 0, 0, %s, %s, '', 0)"""


@pytest.mark.heavy
def test_a_rooms_pause_and_limit_become_switches(tmp_path):
    stack = LocalStack(tmp_path, port=0, workers=1, demo=False)
    try:
        stack.start_servers()
        stack.write_environment({})
        control = stack.identity.database_urls[0]
        assert stack.run("migrate", "gifts", "0003", "--database", "default").returncode == 0
        for room in (("paused", 1, None), ("limited", 0, 7), ("plain", 0, None)):
            query(control, OLD_ROOM, *room)
        assert stack.run("migrate", "gifts", "--database", "default").returncode == 0

        switches = query(
            control, "SELECT room, kind, sends_per_second FROM gifts_switch ORDER BY 1"
        )
        assert switches == (("limited", "limit", 7), ("paused", "pause", None))
    finally:
        stack.stop()
