"""Starts the peers on a rig's own servers, in databases of their own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from benchmarks.rig import COINS
from giftroom.stack.folder import listen_anywhere
from giftroom.stack.servers import find_program
from tests.client import eventually


def _environment(rig):
    identity = rig.identity
    own = {
        "PEER_DATABASE_URL": identity.database_urls[0].removesuffix("giftroom") + "peers",
        "PEER_WALLET_REDIS_URL": identity.redis_url("wallet-redis").removesuffix("0") + "1",
        "PEER_BROKER_URL": identity.redis_url("bus-redis").removesuffix("0") + "1",
        "PEER_JWT_SECRET": identity.jwt_secret,
        "C_FORCE_ROOT": "1",
    }
    return {name: v for name, v in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"} | own


@contextmanager
def _process(command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _python(rig, module, *listeners):
    command = [sys.executable, "-W", "ignore", "-m", *module.split()]
    return _process(command, env=_environment(rig), pass_fds=[each.fileno() for each in listeners])


@contextmanager
def django_peers(rig):
    """Yields their port."""
    rig.query("DROP DATABASE IF EXISTS peers")
    rig.query("CREATE DATABASE peers")
    rig.query("SET GLOBAL log_bin_trust_function_creators = 1")  # for hordak's migrations
    fund = f"import sys, benchmarks.peers.textbook as t; t.fund(sys.stdin.read().split(), {COINS})"
    given = {"input": "\n".join(rig.users), "text": True, "env": _environment(rig)}
    subprocess.run([sys.executable, "-W", "ignore", "-c", fund], check=True, **given)
    with ExitStack() as running:
        listener = running.enter_context(socket.create_server(("127.0.0.1", 0)))
        for module in (
            f"gunicorn benchmarks.peers.textbook -b fd://{listener.fileno()} -w 2 --threads 8 "
            "--keep-alive 60 --log-level error",
            "celery -q -A benchmarks.peers.textbook worker -c 4 -l error --without-gossip",
        ):
            running.enter_context(_python(rig, module, listener))
        port = listener.getsockname()[1]
        httpx.get(f"http://127.0.0.1:{port}/", timeout=60)
        time.sleep(4)
        yield port


@contextmanager
def stock_channels(rig):
    """Yields its port and its process."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        module = (
            f"uvicorn benchmarks.peers.group_send:application --fd {listener.fileno()} "
            "--ws websockets-sansio --ws-per-message-deflate false --lifespan off "
            "--log-level critical --timeout-graceful-shutdown 1"
        )
        with _python(rig, module, listener) as process:
            httpx.post(f"http://127.0.0.1:{listener.getsockname()[1]}/", timeout=60)
            yield listener.getsockname()[1], process.pid
            process.kill()


@contextmanager
def nchan(rig):
    """Yields its port and its worker."""
    with listen_anywhere() as listener:
        port = listener.getsockname()[1]
    template = Path(__file__).with_name("nchan.conf").read_text()
    rig.stack.folder.write("nchan/nginx.conf", template.replace("PORT", str(port)))
    folder = rig.stack.folder / "nchan"
    with _process([find_program("nginx"), "-p", folder, "-c", "nginx.conf"]) as master:
        children = Path(f"/proc/{master.pid}/task/{master.pid}/children")
        yield port, int(eventually(children.read_text).split()[0])
