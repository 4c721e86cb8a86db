"""Each service of the Compose file, started as the file says."""

import re
import signal
import tempfile
from pathlib import Path

import pytest

from tests.deploy import manifests
from tests.deploy.containers import Container, use_the_system
from tests.deploy.gateway import SHIPPED_NODES, open_gateway
from tests.deploy.processes import (
    PATH,
    free_port,
    output_of,
    status_of,
    substituted,
)

pytestmark = pytest.mark.heavy


def seconds_in(duration):
    minutes, seconds = re.fullmatch(r"(?:(\d+)m)?(\d+)s", duration).groups(0)
    return 60 * int(minutes) + int(seconds)


def mariadb_as_its_image_starts_it(service, folder, port, cleanup):
    """The image's entry point makes the database and its user, and runs the mounted SQL."""
    variables = service["environment"]
    [mount] = [v for v in service["volumes"] if v["target"] == "/docker-entrypoint-initdb.d"]
    user = f"'{variables['MARIADB_USER']}'@'%'"
    # A Unix socket's path must be short.
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    (scratch / "init.sql").write_text(
        f"CREATE DATABASE {variables['MARIADB_DATABASE']};\n"
        f"CREATE USER {user} IDENTIFIED BY '{variables['MARIADB_PASSWORD']}';\n"
        f"GRANT ALL ON {variables['MARIADB_DATABASE']}.* TO {user};\n"
        + "".join(file.read_text() for file in sorted(Path(mount["source"]).glob("*.sql")))
    )
    places = ["--no-defaults", f"--datadir={scratch}/data", f"--tmpdir={scratch}"]
    output_of("mariadb-install-db", *places, "--skip-test-db", env={"PATH": PATH})
    program, *options = service["command"]
    server = Container(folder, [program, *options], {}, {"3306": port})
    server.command[1:1] = [
        *places,
        f"--user={scratch.owner()}",
        f"--socket={scratch}/socket",
        f"--init-file={scratch}/init.sql",
        "--bind-address=127.0.0.1",
    ]
    return server


def test_compose_refuses_to_start_without_each_secret(pytestconfig, tmp_path):
    values = manifests.filled_in()
    for name in values:
        config = manifests.compose_config(pytestconfig.cache, tmp_path, values | {name: ""})
        assert (bool(config.returncode), name in config.stderr) == (True, True)


def test_the_compose_file_starts_serves_and_stops(pytestconfig, image, tmp_path, cleanup):
    services = manifests.compose_services(pytestconfig.cache, tmp_path)
    ports = {name: free_port() for name in services}
    hosts = {
        "@mysql:3306": f"@127.0.0.1:{ports['mysql']}",
        **{f"@{n}:6379": f"@127.0.0.1:{ports[n]}" for n in ("wallet-redis", "bus-redis")},
        services["gateway"]["networks"]["default"]["ipv4_address"]: "127.0.0.1",
    }
    started = {}

    def start(name, container):
        container.start()
        cleanup.callback(container.stop)
        started[name] = container
        return container

    def start_giftroom(name):
        service = services[name]
        assert service["image"] == services["migrate"]["image"]
        variables = {k: substituted(v, hosts) for k, v in service["environment"].items()}
        command, port = service.get("command") or image.command, {image.port: ports[name]}
        return start(name, Container(tmp_path / name, command, image.environment | variables, port))

    def wait_until_healthy(name):
        kind, *command = services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        patience_s = seconds_in(services[name]["healthcheck"]["start_period"])
        started[name].wait_until(lambda: started[name].passes(command), patience_s)

    mysql = mariadb_as_its_image_starts_it(
        services["mysql"], tmp_path / "mysql", ports["mysql"], cleanup
    )
    start("mysql", mysql).wait_until(lambda: "ready for connections" in mysql.log.read_text())
    for name in ("wallet-redis", "bus-redis"):
        command = [*services[name]["command"], "--bind", "127.0.0.1"]
        variables = services[name]["environment"]
        start(name, Container(tmp_path / name, command, variables, {"6379": ports[name]}))
        wait_until_healthy(name)
    migrate = start_giftroom("migrate")
    assert migrate.running.wait(300) == 0, migrate.log.read_text()
    applications = ("web-1", "web-2", "worker", "beat")
    for name in applications:
        start_giftroom(name)
    for name in ("web-1", "web-2"):
        wait_until_healthy(name)
    nodes = [f"127.0.0.1:{ports[name]}" for name in ("web-1", "web-2")]
    upstream = dict(zip(SHIPPED_NODES, nodes, strict=True))
    with open_gateway(upstream, command=services["gateway"]["entrypoint"]) as gateway:
        probe = services["gateway"]["healthcheck"]["test"][-1]
        assert status_of(probe.replace("8080", str(gateway.plain_port))) == 204
        use_the_system(gateway, started["worker"])
        assert {line["node"] for line in gateway.requests("/api/")} == set(nodes)
        assert signal.Signals[services["gateway"]["stop_signal"]] == gateway.process.stop_signal
        gateway.process.stop(seconds_in(services["gateway"]["stop_grace_period"]))

    for name in applications:
        started[name].stop_cleanly(seconds_in(services[name]["stop_grace_period"]))
    assert not started["web-1"].passes(services["web-1"]["healthcheck"]["test"][1:])
    assert started.keys() | {"gateway"} == services.keys()
