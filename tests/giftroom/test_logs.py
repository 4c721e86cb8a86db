import json
import logging

import pytest

from giftroom.logs import LogFormatter
from tests.client import eventually


def test_a_refund_is_logged_as_json_with_its_order(live, platform, viewer, room):
    order = viewer.send(room).json()["id"]
    platform.refund(order).raise_for_status()

    def logged():
        lines = [
            line
            for log in live.folder.path.glob("logs/web*.log")
            for line in log.read_text().splitlines()
        ]
        return [entry for entry in map(json.loads, lines) if entry.get("order") == order]

    [entry] = eventually(logged)
    assert (entry["level"], entry["actor"]) == ("INFO", "key:local stack")


def test_a_token_in_an_address_stays_out_of_the_log(live, platform, viewer):
    platform.http.get(f"{live.url}/mistaken/{viewer.credential}/{platform.credential}")

    def logs():
        return "".join(log.read_text() for log in live.folder.path.glob("logs/web*.log"))

    eventually(lambda: "/mistaken/[hidden]/[hidden]" in logs())
    assert viewer.credential not in logs()


@pytest.mark.parametrize("secret", ["gro_" + "a-b_" * 11 + ".cm9vbQ", "redis://:s3cret@redis/0"])
def test_an_exception_gives_no_credential_away(secret):
    error = ValueError(f"it was\n{secret}")
    record = logging.LogRecord("x", logging.ERROR, "", 0, "failed", (), (ValueError, error, None))
    entry = json.loads(LogFormatter().format(record))

    assert "[hidden]" in entry["exc_info"]
    assert "s3cret" not in entry["exc_info"]
