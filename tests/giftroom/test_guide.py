import os
import re
import subprocess
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs" / "integrating.md"


def test_the_integration_guide_runs_as_written(live, tmp_path):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / ".giftroom").symlink_to(live.folder.path)
    script = "\n".join(re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    inherited = {name: os.environ[name] for name in ("PATH", "HOME")}
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=inherited,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stderr
    for told in (
        '"amount":60,"balance":440',
        '{"user":"my-viewer","name":"Ada","amount":60}',
        '{"diamond":{"gross":60,"earned":"30"}}',
        "gift.confirmed my-viewer",
        "Credited 1 wallets with 1,200 diamond",
    ):
        assert told in result.stdout
    assert "old-viewer,diamond,1200" in (tmp_path / "leaving.csv").read_text()
