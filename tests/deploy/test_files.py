"""What can be seen in the deployment files without running them."""

import re

import kubernetes_validate
import pytest
import yaml

from tests.deploy.gateway import FILES, SHIPPED_NODES
from tests.deploy.image import instructions
from tests.deploy.manifests import by_name, pod_of, variables_in
from tests.deploy.processes import DEPLOY


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


@pytest.fixture(scope="module")
def objects():
    names = [n for n in read("kubernetes/kustomization.yaml")["resources"] if n.endswith(".yaml")]
    return by_name("---\n".join((DEPLOY / "kubernetes" / name).read_text() for name in names))


@pytest.fixture(scope="module")
def workloads(objects):
    return {name: each for (_, name), each in objects.items() if "template" in each["spec"]}


def test_the_manifests_fit_the_schemas_of_the_oldest_supported_kubernetes(objects):
    for each in objects.values():
        assert kubernetes_validate.validate(each, "1.28", strict=True)


def test_every_selector_finds_its_pods(objects, workloads):
    for (kind, name), each in objects.items():
        if selector := each["spec"].get("selector") or each["spec"].get("podSelector"):
            labels = workloads[name]["spec"]["template"]["metadata"]["labels"]
            assert selector.get("matchLabels", selector) == labels, (kind, name)


def test_no_container_is_root_or_may_write_its_image(workloads):
    assert workloads.keys() == {"migrate", "web", "worker", "beat", "gateway"}
    for pod in map(pod_of, workloads.values()):
        assert pod["securityContext"]["runAsNonRoot"]
        assert all(each["securityContext"]["readOnlyRootFilesystem"] for each in pod["containers"])
    user = pod_of(workloads["web"])["securityContext"]["runAsUser"]
    assert dict(instructions())["USER"] == f"{user}:{user}"


def test_the_workers_cover_every_share_and_there_is_one_beat(objects, workloads):
    variables = {v["name"]: v for v in pod_of(workloads["worker"])["containers"][0]["env"]}
    replicas = workloads["worker"]["spec"]["replicas"]

    assert variables["GIFTROOM_WORKER_SHARE"]["value"] == f"$(POD_INDEX)/{replicas}"
    assert objects["StatefulSet", "beat"]["spec"]["replicas"] == 1
    assert [name for kind, name in objects if kind == "HorizontalPodAutoscaler"] == ["web"]


def test_kubernetes_gets_every_file_of_the_gateway():
    [generated] = read("nginx/kustomization.yaml")["configMapGenerator"]
    assert set(generated["files"]) == FILES.keys()


def test_composes_gateway_and_nodes_know_each_other():
    services = read("compose.yaml")["services"]
    gateway, *nodes = (
        services[name]["networks"]["default"]["ipv4_address"]
        for name in ("gateway", "web-1", "web-2")
    )

    assert [f"{node}:{dict(instructions())['EXPOSE']}" for node in nodes] == SHIPPED_NODES
    assert services["web-1"]["environment"]["FORWARDED_ALLOW_IPS"] == gateway
    assert [name for name, service in services.items() if "ports" in service] == ["gateway"]


def test_no_secret_has_a_default():
    compose = (DEPLOY / "compose.yaml").read_text()
    example = variables_in(".env.example")

    assert set(re.findall(r"\$\{(\w+):\?", compose)) == set(re.findall(r"\$\{(\w+)", compose))
    assert set(re.findall(r"\$\{(\w+)", compose)) == example.keys()
    assert not any((example | variables_in("kubernetes/secrets.env.example")).values())
