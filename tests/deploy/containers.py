"""The deployment files' commands, variables and probes, run outside any container.

Only addresses, ports and paths are replaced.
"""

import signal
import subprocess

from gifts.api_keys import Scope
from tests.client import Platform, eventually
from tests.deploy.processes import (
    PATH,
    Process,
    output_of,
    substituted,
)

PLAYERS = ("svga/index.esm.min.js", "lottie/lottie_light_canvas.min.js", "vap/vap.min.js")


class Container(Process):
    """It inherits no variable, and has a folder of its own for /tmp."""

    def __init__(self, folder, command, variables, replacements):
        folder.mkdir()
        self.replacements = {"0.0.0.0": "127.0.0.1", **replacements}
        variables = {"PATH": PATH, "HOME": str(folder), "TMPDIR": str(folder), **variables}
        super().__init__(self.local(command), folder.with_suffix(".log"), cwd=folder, env=variables)

    def local(self, words):
        return [substituted(word, self.replacements) for word in words]

    def run(self, *command):
        return output_of(*command, **self.options).strip()

    def passes(self, command):
        return not subprocess.run(
            self.local(command), capture_output=True, **self.options
        ).returncode

    def stop_cleanly(self, seconds):
        assert self.running.poll() is None, self.log.read_text()
        self.stop(seconds)
        assert self.running.returncode in (0, -signal.SIGTERM)
        assert "Traceback" not in self.log.read_text()


def use_the_system(gateway, shell):
    """A first gift, on every shard, as the platform and its viewers would send it."""
    variables = shell.options["env"]
    assert "no issues" in shell.run("giftroom", "check", "--deploy")
    description = {
        "url": gateway.url,
        "api_key": shell.run("giftroom", "api_key", "create", "platform", "--scopes", *Scope),
        "jwt_secret": variables["GIFTROOM_JWT_SECRETS"],
    }
    host = {"Host": variables["GIFTROOM_ALLOWED_HOSTS"]}
    with Platform(description, verify=gateway.tls, headers=host) as platform:
        ready = f"{gateway.url}/readyz"
        eventually(lambda: set(platform.get(ready).json()["shards"].values()) == {"cached"}, 30)
        room, gift = platform.new_room(), platform.new_gift(10)
        with platform.new_viewer().watch(room, ssl=gateway.tls) as watching:
            senders = [platform.new_viewer(coins=10) for _ in range(16)]
            orders = {order for sender in senders for order in sender.sends(room, gift)}
            assert {event["id"] for event in watching.gifts(16)} == orders
        players = [f"static/giftroom/players/{player}" for player in PLAYERS]
        for path in ("admin/login/", "api/docs", f"overlay/{room}", *players):
            assert platform.get(f"{gateway.url}/{path}").status_code == 200, path
    assert "The books hold" in shell.run("giftroom", "audit")
