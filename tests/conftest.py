"""Two private stacks serve the tests.

One is only servers, for tests that call the code in this process and drive the drain themselves.
The other is the whole running system, for tests that come in through HTTP and sockets.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.core.management import call_command
from hypothesis import HealthCheck, settings

from giftroom.stack.local import LocalStack
from tests.client import Platform
from tests.stack import LOCAL_WEBHOOKS, assert_audit_passes, running_stack
from tests.staff import Staff

pytest_plugins = ["tests.in_process"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SERVERS = pytest.StashKey[LocalStack]()


def pytest_configure(config):
    folder = Path(tempfile.mkdtemp(prefix="giftroom-tests-"))
    stack = config.stash[SERVERS] = LocalStack(folder, port=0, workers=1, demo=False)
    config.add_cleanup(lambda: shutil.rmtree(folder))
    config.add_cleanup(stack.stop)
    stack.start_servers()
    stack.write_environment({})
    os.environ.update(GIFTROOM_DATA=str(folder), DJANGO_SETTINGS_MODULE="giftroom.settings")
    django.setup()


@pytest.fixture(scope="session")
def servers(pytestconfig):
    return pytestconfig.stash[SERVERS]


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)


@pytest.fixture(scope="session")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with running_stack(folder, LOCAL_WEBHOOKS, workers=2) as stack:
        yield stack
        assert_audit_passes(stack)
        for log in folder.glob("logs/w*.log"):
            assert not re.search("Traceback|eyJ|gr[ko]_", log.read_text())


@pytest.fixture(scope="session")
def platform(live):
    with Platform(live.description()) as platform:
        yield platform


@pytest.fixture(scope="session")
def staff(live):
    return Staff(live)


@pytest.fixture(scope="session")
def support(live):
    return Staff(live, "demo-support")


@pytest.fixture(scope="session")
def colleague(live):
    return Staff(live, "demo-support-2")


@pytest.fixture(scope="session")
def operations(live):
    return Staff(live, "demo-operations")


@pytest.fixture(scope="session")
def finance(live):
    return Staff(live, "demo-finance")


@pytest.fixture
def room(platform):
    return platform.new_room()


@pytest.fixture
def viewer(platform):
    return platform.new_viewer(coins=1000)
