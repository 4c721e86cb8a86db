"""The Compose file and the Kubernetes manifests, as their own tools read them."""

import json
import random
import shutil
import string
import subprocess

import yaml

from tests.deploy.processes import DEPLOY, PATH, output_of


def installed(program, package, cache):
    """From the PATH, or else from conda-forge into pytest's cache."""
    if found := shutil.which(program):
        return found
    folder = cache.mkdir("programs") / package
    if not (folder / "bin" / program).exists():
        assert shutil.which("micromamba"), f"Install {program}, or micromamba to fetch it."
        output_of("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", package)
    return folder / "bin" / program


def compose_command(cache):
    version = ["docker", "compose", "version"]
    if shutil.which("docker") and subprocess.run(version, capture_output=True).returncode == 0:
        return version[:2]
    return [installed("docker-compose", "docker-compose", cache)]


def variables_in(example):
    lines = (DEPLOY / example).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))


def filled_in():
    """Letters only, so that none is taken for a port."""
    values = {
        name: "".join(random.SystemRandom().choices(string.ascii_letters, k=64))
        for name in variables_in(".env.example")
    }
    return values | {"GIFTROOM_ALLOWED_HOSTS": "gifts.example.com"}


def compose_config(cache, folder, values):
    (folder / "env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
    files = ["-f", DEPLOY / "compose.yaml", "--env-file", folder / "env"]
    command = [*compose_command(cache), *files, "config", "--format", "json"]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": PATH})


def compose_services(cache, folder):
    config = compose_config(cache, folder, filled_in())
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


def kustomized(cache):
    kubectl = installed("kubectl", "kubernetes-client", cache)
    return by_name(output_of(kubectl, "kustomize", DEPLOY / "kubernetes"))


def by_name(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def pod_of(workload):
    return workload["spec"]["template"]["spec"]
