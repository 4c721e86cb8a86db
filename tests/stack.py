"""The whole system with the demo's rows, for tests that come in through HTTP and sockets."""

import shutil
from contextlib import contextmanager

from giftroom.stack.local import LocalStack

LOCAL_WEBHOOKS = {"GIFTROOM_WEBHOOK_NETWORKS": "127.0.0.1/32"}


@contextmanager
def running_stack(folder, settings, *, workers=1, shards=None, keeps_folder=False):
    stack = LocalStack(folder, port=0, workers=workers, demo=True, shards=shards)
    try:
        stack.start_servers()
        stack.start_applications(settings)
        yield stack
    finally:
        stack.stop()
        if not keeps_folder:
            shutil.rmtree(folder)


def assert_audit_passes(stack):
    audit = stack.run("audit")
    assert audit.returncode == 0, audit.stdout + audit.stderr
