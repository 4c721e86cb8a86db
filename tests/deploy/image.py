"""Follows the Dockerfile without a container engine: each stage is a folder, on this system."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from tests.deploy.processes import CHECKOUT, DEPLOY, PATH, output_of, substituted


def instructions():
    lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]


def copy_context(folder):
    """.dockerignore leaves out everything, names what gets in, and then what does not."""
    lines = (CHECKOUT / ".dockerignore").read_text().splitlines()
    everything, *rules = [line for line in lines if not line.startswith("#")]
    assert everything == "*"
    left_out = shutil.ignore_patterns(*(rule[3:] for rule in rules if rule.startswith("**/")))
    folder.mkdir()
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=left_out)
        else:
            shutil.copy(CHECKOUT / name, folder)


class Image:
    """Base images are not pulled, and the steps that install system packages are not run."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "root"  # of the current stage, since a venv cannot be moved
        self.environment = {}
        self._stage = None
        copy_context(folder / "context")
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(Path(sys.executable).resolve())
        for keyword, rest in instructions():
            getattr(self, f"_{keyword.lower()}")(rest)
        for name in ("context", "stages"):
            shutil.rmtree(folder / name)

    def files(self):
        return {path: path.lstat().st_mtime_ns for path in self.root.rglob("*")}

    def _from(self, rest):
        if self._stage:
            (self.folder / "stages").mkdir(exist_ok=True)
            self.root.rename(self.folder / "stages" / self._stage)
        self.root.mkdir()
        self._stage = rest.partition(" AS ")[2]
        self.workdir = "/"

    def _workdir(self, rest):
        self.workdir = rest
        self._inside(".").mkdir(parents=True, exist_ok=True)

    def _copy(self, rest):
        *sources, target = rest.split()
        origin = self.folder / "context"
        if sources[0].startswith("--from="):
            origin = self.folder / "stages" / sources.pop(0).removeprefix("--from=")
        for source in (origin / name.lstrip("/") for name in sources):
            if source.is_dir():
                shutil.copytree(source, self._inside(target), symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copy(source, self._inside(target))

    def _run(self, rest):
        if not rest.startswith("apt-get "):
            ours = ("GIFTROOM", "DJANGO", "PYTHON")
            variables = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
            variables["PATH"] = os.pathsep.join([str(self.folder / "bin"), PATH])
            output_of("sh", "-c", self._moved(rest), cwd=self._inside("."), env=variables)

    def _env(self, rest):
        for name, _, value in (pair.partition("=") for pair in shlex.split(rest)):
            self.environment[name] = self._moved(value).replace("$PATH", PATH)

    def _user(self, rest):
        """The commands run as whoever runs the tests."""

    def _expose(self, rest):
        self.port = rest

    def _cmd(self, rest):
        self.command = json.loads(rest)

    def _inside(self, path):
        return self.root / str(Path(self.workdir, path)).lstrip("/")

    def _moved(self, text):
        return substituted(text, {"/opt/giftroom": self.root / "opt/giftroom"})
