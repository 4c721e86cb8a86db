"""`giftroom up` as a user runs it: installed from a wheel, away from the checkout."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.client import Platform, eventually

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    leave_out = shutil.ignore_patterns(".*", "build", "*.egg-info", "node_modules")
    shutil.copytree(CHECKOUT, folder / "source", ignore=leave_out)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", folder / "site", folder / "source"], check=True)
    return folder / "site"


@pytest.fixture
def giftroom(installed, tmp_path):
    def start(*arguments, **variables):
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("GIFTROOM", "DJANGO"))
        }
        return subprocess.Popen(
            [sys.executable, installed / "bin" / "giftroom", *arguments],
            cwd=tmp_path,
            env={**inherited, "PYTHONPATH": str(installed), **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def refusal(process):
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "Traceback" not in output
    return output


@contextmanager
def running(process, data):
    try:
        assert any("is running at" in line for line in process.stdout)
        with Platform(json.loads((data / "stack.json").read_text())) as platform:
            yield platform
    finally:
        process.terminate()
        process.communicate(timeout=60)


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(re.search(r"1:(\d+)", url)[1]))) == 0


@pytest.mark.heavy
def test_the_stack_keeps_its_data_through_stops_and_kills(giftroom, tmp_path):
    data = tmp_path / "my data 100%"
    up = ("up", "--data", str(data), "--port", "0", "--workers", "1")

    with running(first := giftroom(*up, "--demo"), data) as platform:
        stack = platform.stack
        assert (data / "stack.json").stat().st_mode & 0o777 == 0o600
        assert "room.js" in platform.http.get(f"{stack['url']}/demo").text
        assert platform.http.get(f"{stack['url']}/static/demo/rocket.svg").is_success
        for path in ("giftroom/effects/svga.js", "giftroom/scenarios.json", "demo/room.css"):
            assert platform.http.get(f"{stack['url']}/static/{path}").is_success
        user = platform.new_viewer(coins=100)
        order = user.send("lobby", "rose").json()
        assert "already running" in refusal(giftroom(*up))
        first.send_signal(signal.SIGINT)
        assert first.wait(60) == 0
    servers = [
        stack["url"],
        stack["wallet_redis_url"],
        stack["bus_redis_url"],
        *stack["shard_urls"],
    ]
    assert not any(map(is_listening, servers))

    with running(second := giftroom(*up), data) as platform:
        viewer = platform.new_viewer(user=user.id)
        assert (viewer.balance(), viewer.status_of(order["id"])) == (90, "confirmed")
        assert viewer.get("gifts").json()["results"] == []
        assert viewer.send("lobby").status_code == 404
        assert platform.post("demo/visitors").status_code == 404
        for path in ("demo", "static/demo/room.js"):
            assert platform.http.get(f"{platform.stack['url']}/{path}").status_code == 404
        viewer.send(platform.new_room(), platform.new_gift(5)).raise_for_status()
        second.kill()
        second.stdout.close()
        second.stdout = None

    with running(giftroom(*up), data) as platform:
        assert platform.new_viewer(user=user.id).balance() == 85
        assert "The books hold" in giftroom("audit", GIFTROOM_DATA=str(data)).communicate()[0]
    eventually(lambda: not is_listening(platform.stack["wallet_redis_url"]))


def test_a_busy_port_is_named(giftroom):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(giftroom("up", "--port", str(port)))


@pytest.mark.parametrize("command", ["serve", "audit", "migrate"])
def test_without_settings_a_command_says_what_to_set(giftroom, command):
    assert "GIFTROOM_DATABASE_URL" in refusal(giftroom(command))


def test_a_web_process_refuses_a_wallet_redis_that_does_not_persist(giftroom, servers):
    settings = servers.environment()
    settings["GIFTROOM_WALLET_REDIS_URL"] = settings["GIFTROOM_BUS_REDIS_URL"]

    assert "appendfsync always" in refusal(giftroom("serve", "--port", "0", **settings))
