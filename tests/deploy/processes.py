"""Programs that a test starts, and ends again."""

import os
import re
import signal
import subprocess
from pathlib import Path

import httpx

from giftroom.stack.folder import listen_anywhere
from tests.client import eventually

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"
# Debian keeps servers outside an ordinary user's PATH.
PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"])

_handed_out = set()


def free_port():
    while True:
        with listen_anywhere() as listener:
            port = listener.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
            return port


def substituted(text, replacements):
    """In one pass, so that nothing is replaced twice."""
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(pattern, lambda found: str(replacements[found[0]]), text)


def status_of(url, **options):
    try:
        return httpx.get(url, trust_env=False, verify=False, **options).status_code
    except httpx.TransportError:
        return None


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


class Process:
    def __init__(self, command, log, stop_signal=signal.SIGTERM, **options):
        self.command = command
        self.log = log
        self.stop_signal = stop_signal
        self.options = options
        self.running = None

    def start(self):
        with self.log.open("a") as log:
            self.running = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )

    def wait_until(self, condition, seconds=60):
        def holds():
            assert self.running.poll() is None, self.log.read_text()
            return condition()

        eventually(holds, seconds)

    def stop(self, seconds=30):
        """Fails if the program does not end by itself in that time."""
        if self.running is None:
            return
        self.running.send_signal(self.stop_signal)
        try:
            self.running.wait(seconds)
        finally:
            self.running.kill()
            self.running.wait()
