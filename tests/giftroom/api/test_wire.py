"""Our changes to uvicorn's connections, under an application that does next to nothing."""

import asyncio
import gc
import threading
import weakref

import httpx
import pytest
import uvicorn
from websockets.sync.client import connect

from giftroom.api.wire import HttpProtocol
from giftroom.stack.folder import listen_anywhere
from gifts.admission import admission
from playback.wire import Wire, as_packet, wire_in
from tests.client import at_once, eventually, problem

wires = weakref.WeakSet()


async def application(scope, receive, send):
    message = await receive()
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": message["body"]})
    else:
        await send({"type": "websocket.accept"})
        wires.add(wire_in(scope))
        wire_in(scope).write(as_packet("hello"))
        await receive()


@pytest.fixture(scope="module")
def address():
    config = uvicorn.Config(
        application, http=HttpProtocol, ws=Wire, lifespan="off", log_config=None
    )
    server = uvicorn.Server(config)
    with listen_anywhere() as listener:
        thread = threading.Thread(target=lambda: asyncio.run(server.serve([listener])))
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("headers", [{}, {"Connection": "close"}, {"Expect": "100-continue"}])
def test_a_busy_process_refuses_calls_but_not_probes_and_then_goes_on(
    address, monkeypatch, headers
):
    with httpx.Client(base_url=f"http://{address}", headers=headers, trust_env=False) as http:
        monkeypatch.setattr(admission, "admits", lambda: False)
        refused = http.post("/api/v1/topups", content=b"first")
        assert problem(refused) == (503, "outcome_unknown")
        assert refused.headers["Retry-After"] == "1"
        assert refused.headers["Access-Control-Allow-Origin"] == "*"
        assert problem(http.get("/api/v1/wallet")) == (503, "unavailable")
        assert http.get("/readyz").status_code == 200
        assert http.post("/api/v1/topups", content=b"second").status_code == 503
        monkeypatch.undo()
        assert http.post("/api/v1/topups", content=b"third").content == b"third"


def test_a_crowd_is_let_in_and_leaves_nothing_to_the_collector(address):
    def visit(_):
        with connect(f"ws://{address}/", proxy=None) as socket:
            return socket.recv(5), len(wires) > 0

    gc.disable()
    try:
        assert at_once(50, visit) == [('"hello"', True)] * 50
        eventually(lambda: not wires)
    finally:
        gc.enable()
