"""A webhook's receiver on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.client import eventually, unique


class Receiver(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, platform, **fields):
        super().__init__(("127.0.0.1", 0), Handler)
        self.platform, self.fields, self.path = platform, fields, f"webhooks/{unique('hook')}"
        self.url = f"http://127.0.0.1:{self.server_port}/events"
        self.status, self.most_bytes = 204, 2**20
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []  # the headers, the body, and the status that it got

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        made = self.platform.put(self.path, {"url": self.url, **self.fields}).raise_for_status()
        self.secret = made.json()["secret"]
        return self

    def __exit__(self, *error):
        self.platform.call("DELETE", self.path)
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass

    def events(self):
        """Those that it has accepted, with their signatures checked."""
        taken = [(headers, body) for headers, body, status in self.requests if status < 300]
        batches = [Webhook(self.secret).verify(body, headers) for headers, body in taken]
        return [event for batch in batches for event in batch["data"]["events"]]

    def waits_for(self, event_id, seconds=10):
        return eventually(
            lambda: next((e for e in self.events() if e["id"] == event_id), None), seconds
        )

    def log(self):
        return self.platform.get(f"{self.path}/deliveries").json()["results"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        status = 413 if len(body) > self.server.most_bytes else status
        self.server.requests.append((dict(self.headers), body, status))
        self.server.answering.wait()
        self.send_response(status)
        self.send_header("Location", self.server.url)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *args):
        pass
