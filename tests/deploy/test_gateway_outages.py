"""What nginx answers when a node is down, dies or freezes."""

import signal
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest

from tests.client import Platform, Viewer, eventually
from tests.deploy.gateway import in_front_of, refusal
from tests.deploy.processes import free_port


@contextmanager
def dying_node():
    """Reads each request, and hangs up without a word."""
    received = []

    def serve():
        while True:
            with listener.accept()[0] as connection:
                if not (request := connection.recv(65536)):
                    return
                received.append(request.split()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1], received
        finally:
            socket.create_connection(listener.getsockname()).close()
            thread.join()


@contextmanager
def behind(stack, *ports):
    with (
        in_front_of(*ports) as gateway,
        Platform(stack.description() | {"url": gateway.url}, verify=gateway.tls) as platform,
    ):
        yield platform


def test_a_write_whose_node_died_is_unknown_and_not_sent_to_another(stack, nodes, viewer, room):
    with dying_node() as (port, received), behind(stack, port, nodes[0].port) as platform:
        viewer = Viewer(platform.http, viewer.credential, viewer.id)
        assert refusal(viewer.send(room)) == (503, "outcome_unknown", "1")
        assert [viewer.balance(), viewer.balance()] == [1000, 1000]
    assert received == [b"POST", b"GET"]


def test_a_node_that_is_down_costs_no_write(stack, nodes, room):
    with behind(stack, free_port(), nodes[0].port) as platform:
        viewer = platform.new_viewer(coins=10)
        assert {viewer.send(room).status_code for _ in range(10)} == {201}


def test_without_any_node_a_read_is_unavailable_and_a_write_unknown(stack):
    with behind(stack, free_port(), free_port()) as platform:
        assert refusal(platform.get("gifts")) == (503, "unavailable", "1")
        assert refusal(platform.top_up("alice", 1)) == (503, "outcome_unknown", "1")
        assert refusal(platform.put("rooms/a", {})) == (503, "outcome_unknown", "1")
        page = platform.get(f"{platform.stack['url']}/admin/")
        assert (page.status_code, page.headers["Content-Type"]) == (502, "text/html")


@pytest.mark.heavy
def test_a_write_to_a_frozen_node_is_unknown_and_its_repeat_is_charged_once(nodes, viewer, room):
    with ExitStack() as thaw:
        for node in nodes:
            node.running.send_signal(signal.SIGSTOP)
            thaw.callback(node.running.send_signal, signal.SIGCONT)
        assert refusal(viewer.send(room, key="k")) == (503, "outcome_unknown", "1")

    eventually(lambda: viewer.send(room, key="k").status_code == 201)
    assert viewer.balance() == 999
