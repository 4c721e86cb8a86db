"""nginx on the shipped configuration, with other ports, paths and upstream addresses."""

import json
import os
import pwd
import re
import shutil
import signal
import ssl
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.client import problem
from tests.deploy.processes import (
    DEPLOY,
    PATH,
    Process,
    free_port,
    output_of,
    status_of,
    substituted,
)

FILES = {file.name: file.read_text() for file in (DEPLOY / "nginx").glob("*.conf")}
SHIPPED_NODES = sorted(set(re.findall(r"server (\S+:\d+)", FILES["upstream.conf"])))
IMPORT = "/admin/ops/balanceimport/upload/"


class Gateway:
    def __init__(self, folder, nodes, files, command):
        self.port, self.plain_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.folder = folder
        replacements = {
            "listen 8443": f"listen 127.0.0.1:{self.port}",
            "listen 8080": f"listen 127.0.0.1:{self.plain_port}",
            "/tmp/": f"{folder}/",
            "/etc/tls/": f"{folder}/",
            "/etc/giftroom/": f"{folder}/",
            "/dev/stdout": folder / "access.log",
            **nodes,
        }
        for name, text in files.items():
            (folder / name).write_text(substituted(text, replacements))
        self._make_certificate()
        self.tls = ssl.create_default_context(cafile=folder / "tls.crt")
        # The blocking socket client reads on a second thread, and TLS 1.3's late messages race it.
        self.tls.maximum_version = ssl.TLSVersion.TLSv1_2
        self.process = Process(
            [substituted(word, replacements) for word in command],
            folder / "error.log",
            signal.SIGQUIT,
            env={"PATH": PATH},
            **self._without_root(),
        )

    def start(self):
        self.process.start()
        self.process.wait_until(lambda: status_of(f"http://127.0.0.1:{self.plain_port}/gatewayz"))

    def requests(self, path):
        """The access log's lines for the paths that contain this."""
        lines = (self.folder / "access.log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if path in entry["path"]]

    def _make_certificate(self):
        output_of(
            "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-days", "2", "-subj", "/CN=gateway", "-keyout", "tls.key", "-out", "tls.crt",
            "-addext", "subjectAltName=IP:127.0.0.1", cwd=self.folder,
        )  # fmt: skip

    def _without_root(self):
        if os.geteuid() != 0:
            return {}
        nobody = pwd.getpwnam("nobody")
        for path in (self.folder, *self.folder.iterdir()):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        return {"user": nobody.pw_uid, "group": nobody.pw_gid}


@contextmanager
def open_gateway(nodes, files=FILES, command=("nginx", "-c", "/etc/giftroom/nginx.conf")):
    """`nodes` maps each upstream address in the files to the one to use."""
    assert shutil.which("nginx", path=PATH), "nginx is missing: run `make setup`"
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="giftroom-gateway-") as folder:
        gateway = Gateway(Path(folder), nodes, files, command)
        try:
            gateway.start()
            yield gateway
        finally:
            gateway.process.stop()


def in_front_of(*ports):
    addresses = [f"127.0.0.1:{port}" for port in ports]
    return open_gateway(dict(zip(SHIPPED_NODES, addresses, strict=True)))


def client_at(address, gateway):
    transport = httpx.HTTPTransport(verify=gateway.tls, local_address=address)
    return httpx.Client(base_url=gateway.url, transport=transport, trust_env=False, timeout=30)


def refusal(response):
    """As a page on another origin would read it."""
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert "Retry-After" in response.headers["Access-Control-Expose-Headers"]
    assert response.json().keys() == {"type", "title", "status", "code", "detail"}
    return *problem(response), response.headers.get("Retry-After")
