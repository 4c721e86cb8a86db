"""Each pod of the Kubernetes manifests, started and probed as they say."""

import time

import kubernetes_validate
import pytest

from giftroom.stack.local import LocalStack
from tests.deploy import manifests
from tests.deploy.containers import Container, use_the_system
from tests.deploy.gateway import open_gateway
from tests.deploy.manifests import pod_of
from tests.deploy.processes import (
    free_port,
    output_of,
    status_of,
    substituted,
)

pytestmark = pytest.mark.heavy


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
