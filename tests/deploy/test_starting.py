"""The commands, variables and probes of the deployment files, run outside any container.

Only addresses, ports and paths are replaced.
"""

import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import kubernetes_validate
import pytest

from giftroom.stack.local import LocalStack
from gifts.api_keys import Scope
from tests.client import Platform, eventually
from tests.deploy import manifests
from tests.deploy.gateway import SHIPPED_NODES, open_gateway
from tests.deploy.image import Image
from tests.deploy.manifests import pod_of
from tests.deploy.processes import (
    PATH,
    Process,
    free_port,
    output_of,
    status_of,
    substituted,
)

pytestmark = pytest.mark.heavy

PLAYERS = ("svga/index.min.js", "lottie/lottie_light.min.js", "vap/vap.min.js")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    image = Image(folder)
    as_built = image.files()
    yield image
    assert image.files() == as_built, "a container's root is read-only"
    shutil.rmtree(folder)


@pytest.fixture
def cleanup(tmp_path):
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, tmp_path)
        yield cleanup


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


class Pod:
    def __init__(self, workload):
        self.spec = pod_of(workload)
        [self.container] = self.spec["containers"]
        self.ports = {port["name"]: free_port() for port in self.container.get("ports", [])}

    def start(self, image, folder, sources, index):
        ports = self.container.get("ports", [])
        local = {str(port["containerPort"]): self.ports[port["name"]] for port in ports}
        local["0.0.0.0"] = "127.0.0.1"
        fields = {"metadata.labels['apps.kubernetes.io/pod-index']": str(index)}
        variables = dict(image.environment)
        for source in self.container["envFrom"]:
            [(kind, reference)] = source.items()
            variables |= sources[kind, reference["name"]]
        for each in self.container.get("env", []):
            known = {f"$({name})": value for name, value in variables.items()}
            variables[each["name"]] = (
                substituted(each["value"], known | local)
                if "value" in each
                else fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            )
        self.process = Container(folder, self.container["command"], variables, local)
        self.process.start()

    def passes(self, probe):
        """The kubelet's Host is the pod's own address, which no setting names."""
        probe = self.container[probe]
        port = self.ports[probe["httpGet"]["port"]]
        url = f"http://127.0.0.1:{port}{probe['httpGet']['path']}"
        headers = {"Host": f"10.244.1.7:{port}"}
        return status_of(url, headers=headers, timeout=probe["timeoutSeconds"]) in (200, 204)

    def wait_until_ready(self):
        for name in ("startupProbe", "readinessProbe", "livenessProbe"):
            if probe := self.container.get(name):
                patience_s = probe["periodSeconds"] * probe.get("failureThreshold", 3)
                self.process.wait_until(lambda name=name: self.passes(name), patience_s)

    def run_pre_stop(self):
        """Returns what is left of the grace period."""
        started = time.monotonic()
        if hook := self.container.get("lifecycle", {}).get("preStop"):
            output_of(*hook["exec"]["command"])
        return self.spec["terminationGracePeriodSeconds"] - (time.monotonic() - started)


@pytest.fixture(scope="module")
def objects(pytestconfig):
    return manifests.kustomized(pytestconfig.cache)


@pytest.mark.parametrize("version", ["1.28", "1.34"])
def test_what_kustomize_builds_fits_the_schemas(objects, version):
    for each in objects.values():
        assert kubernetes_validate.validate(each, version, strict=True)


def test_the_first_step_has_all_that_the_migration_needs(objects):
    first = [
        key
        for key, each in objects.items()
        if "giftroom/step" in each["metadata"].get("labels", {})
    ]
    source = pod_of(objects["Job", "migrate"])["containers"][0]["envFrom"][0]
    assert sorted(first) == [("ConfigMap", source["configMapRef"]["name"]), ("Job", "migrate")]


def test_the_pods_start_pass_their_probes_serve_and_stop(objects, image, tmp_path, cleanup):
    servers = LocalStack(tmp_path / "servers", port=0, workers=1, demo=False)
    cleanup.callback(servers.stop)
    servers.start_servers()
    secret = manifests.variables_in("kubernetes/secrets.env.example")
    sources = {
        ("secretRef", "giftroom"): {name: servers.environment()[name] for name in secret},
        **{
            ("configMapRef", n): o["data"]
            for (kind, n), o in objects.items()
            if kind == "ConfigMap"
        },
    }

    def start(kind, name, index=0):
        pod = Pod(objects[kind, name])
        pod.start(image, tmp_path / f"{name}-{index}", sources, index)
        cleanup.callback(pod.process.stop)
        return pod

    migrate = start("Job", "migrate").process
    assert migrate.running.wait(300) == 0, migrate.log.read_text()
    web = start("Deployment", "web")
    pods = [web] + [
        start("StatefulSet", name, index)
        for name in ("worker", "beat")
        for index in range(objects["StatefulSet", name]["spec"]["replicas"])
    ]
    for pod in pods:
        pod.wait_until_ready()

    front = Pod(objects["Deployment", "gateway"])
    [files] = [v["configMap"]["name"] for v in front.spec["volumes"] if "configMap" in v]
    [service_port] = objects["Service", "web"]["spec"]["ports"]
    upstream = {f"web:{service_port['port']}": f"127.0.0.1:{web.ports[service_port['targetPort']]}"}
    command = front.container["command"]
    with open_gateway(upstream, sources["configMapRef", files], command) as gateway:
        front.ports, front.process = {"http": gateway.plain_port}, gateway.process
        front.wait_until_ready()
        use_the_system(gateway, web.process)
        gateway.process.stop(front.run_pre_stop())

    for pod in pods:
        pod.process.stop_cleanly(pod.run_pre_stop())
    assert not web.passes("livenessProbe")
