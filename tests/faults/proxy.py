"""A loopback TCP relay that can be cut or frozen, and can lose chosen requests or their replies."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self.target_port = target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self._flowing = threading.Event()
        self.mend()
        self.losses = 0
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        self.is_cut = False
        self._flowing.set()
        self.loses_request = self.loses_reply = lambda request: False

    def cut(self):
        self.is_cut = True
        self._hang_up(*self._sockets)

    def freeze(self):
        self._flowing.clear()

    def close(self):
        self._hang_up(self.listener, *self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client:
            if self.is_cut:
                return
            with socket.create_connection(("127.0.0.1", self.target_port)) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(end)
                doomed = threading.Event()
                threading.Thread(
                    target=self._answer, args=[server, client, doomed], daemon=True
                ).start()
                try:
                    self._ask(client, server, doomed)
                finally:
                    self._hang_up(client, server)

    def _ask(self, client, server, doomed):
        while request := client.recv(65536):
            self._flowing.wait()
            if self.loses_request(request):
                self.losses += 1
                return
            if self.loses_reply(request):
                doomed.set()
            server.sendall(request)

    def _answer(self, server, client, doomed):
        with suppress(OSError):
            while (reply := server.recv(65536)) and not doomed.is_set():
                client.sendall(reply)
        self.losses += doomed.is_set()
        self._hang_up(client, server)

    def _hang_up(self, *ends):
        for end in ends:
            self._sockets.discard(end)
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
