import re
import shutil
from contextlib import ExitStack

import pytest

from tests.client import Platform
from tests.deploy.gateway import in_front_of
from tests.deploy.image import Image
from tests.deploy.nodes import Node
from tests.stack import assert_audit_passes, running_stack
from tests.staff import Staff

pytest.register_assert_rewrite("tests.deploy.containers")


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    """Its own web process is not behind the gateway, and gets no requests."""
    folder = tmp_path_factory.mktemp("behind-gateway")
    with running_stack(folder, {"GIFTROOM_HTTPS": "true"}) as stack:
        yield stack
        assert_audit_passes(stack)


@pytest.fixture(scope="package")
def nodes(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nodes")
    nodes = [Node(stack, folder), Node(stack, folder)]
    with ExitStack() as cleanup:
        for node in nodes:
            node.start()
            cleanup.callback(node.stop)
        for node in nodes:
            node.wait_until_ready()
        yield nodes
    for node in nodes:
        assert not re.search("Traceback|eyJ|gr[ko]_", log := node.log.read_text()), log


@pytest.fixture(scope="package")
def gateway(nodes):
    with in_front_of(*(node.port for node in nodes)) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def platform(stack, gateway):
    with Platform(stack.description() | {"url": gateway.url}, verify=gateway.tls) as platform:
        yield platform


@pytest.fixture(scope="package")
def staff(stack, gateway):
    return Staff(stack, url=gateway.url, verify=gateway.tls, headers={"Origin": gateway.url})


@pytest.fixture(scope="package")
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
