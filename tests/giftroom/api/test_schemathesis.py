"""Generated requests, valid and not, against a stack of their own."""

import os
import subprocess
import sys

import pytest

from tests.faults.arena import ROOMS, open_arena
from tests.receiver import Receiver

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# A generated address must never be looked up or called.
HOOKS = """
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
        case.body["url"] = {url!r}
"""
# So that calls get past "not found".
KNOWN = """
[parameters]
"path.room" = "{room}"
"path.user" = "{user}"
"path.streamer" = "{user}"
"path.order" = "{order}"
"path.battle" = "known"
"path.webhook" = "{webhook}"
"""


@pytest.fixture(scope="module")
def arena():
    with open_arena() as arena:
        yield arena


@pytest.mark.parametrize(
    "thorough",
    [
        pytest.param(False, marks=pytest.mark.heavy),
        pytest.param(True, marks=pytest.mark.exhaustive),
    ],
)
@pytest.mark.parametrize("caller", ["server", "server with known ids", "viewer"])
def test_schemathesis_finds_no_server_error_and_no_mismatch(arena, tmp_path, caller, thorough):
    platform, viewer = arena.platform, arena.viewer_on(0)
    room = platform.new_room(streamer=viewer.id)
    [order] = viewer.sends(room, platform.new_gift(1))  # an earlier run may have changed the rose
    platform.put("battles/known", {"rooms": ROOMS[:2], "seconds": 1})
    credential = (viewer if caller == "viewer" else platform).credential
    with Receiver(platform) as receiver:
        (tmp_path / "hooks.py").write_text(HOOKS.format(url=receiver.url))
        if caller != "server":
            known = {
                "room": room,
                "user": viewer.id,
                "order": order,
                "webhook": receiver.path.split("/")[1],
            }
            (tmp_path / "schemathesis.toml").write_text(KNOWN.format(**known))
        phases, examples = ("coverage,fuzzing,stateful", 100) if thorough else ("fuzzing", 12)
        options = f"--checks {CHECKS} --phases {phases} --max-examples {examples} --mode all"
        options += " --seed 1 --no-color --suppress-health-check all"
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{arena.stack.url}/api/schema"]
        result = subprocess.run(
            [*command, *options.split(), "-H", f"Authorization: Bearer {credential}"],
            cwd=tmp_path,
            env={**os.environ, "SCHEMATHESIS_HOOKS": "hooks", "NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )

    assert result.returncode == 0, result.stdout + result.stderr
    assert " generated" in result.stdout
