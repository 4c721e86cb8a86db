"""Web nodes on a local stack's servers, each on a port of its own."""

import sys

from tests.deploy.processes import Process, free_port, status_of


class Node(Process):
    def __init__(self, stack, folder, **options):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        command = [sys.executable, "-m", "giftroom", "serve", "--port", str(self.port)]
        log = folder / f"node-{self.port}.log"
        super().__init__(command, log, cwd=folder, env=stack.process_environment(), **options)

    def wait_until_ready(self):
        self.wait_until(lambda: status_of(f"{self.url}/readyz") == 200)
