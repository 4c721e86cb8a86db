import gettext
import os
import shutil
import subprocess
import sys
from pathlib import Path

from wallet.cache.connections import connect

ROOT = Path(__file__).parents[2]
CATALOGUE = Path("giftroom/locale/zh_Hans/LC_MESSAGES/django.po")


def giftroom(*arguments, cwd, **variables):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("GIFTROOM")
    }
    command = [sys.executable, "-m", "giftroom", *arguments]
    return subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )


def test_check_deploy_is_clean_on_the_required_settings_alone(servers, tmp_path):
    required = servers.environment()
    del required["GIFTROOM_HTTPS"], required["GIFTROOM_DEMO"]
    result = giftroom("check", "--deploy", cwd=tmp_path, **required)

    assert result.stdout == "System check identified no issues (0 silenced).\n", result.stderr


def test_a_mistyped_local_folder_never_falls_back_to_the_shells_servers(servers, tmp_path):
    result = giftroom("shards", cwd=tmp_path, GIFTROOM_DATA="mistyped", **servers.environment())

    assert result.returncode != 0
    assert "Set GIFTROOM_DATA to the folder of a local stack" in result.stderr


def test_every_message_is_translated_and_compiled(tmp_path):
    for folder in ("giftroom", "ops", "playback", "gifts", "wallet", "templates"):
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("node_modules")
        )
    extracted = giftroom("makemessages", "--all", "--no-obsolete", cwd=tmp_path)
    assert extracted.returncode == 0, extracted.stderr
    compiled = subprocess.run(
        ["msgfmt", "--check-format", "--statistics", "-o", "new.mo", CATALOGUE], cwd=tmp_path,
        capture_output=True, text=True, check=True, env={**os.environ, "LC_ALL": "C"},
    )  # fmt: skip

    def messages(path):
        with path.open("rb") as file:
            return gettext.GNUTranslations(file)._catalog | {"": ""}

    assert compiled.stderr.endswith(" translated messages.\n"), "run `make messages`, and translate"
    assert messages(tmp_path / "new.mo") == messages(ROOT / CATALOGUE.with_suffix(".mo"))


def test_a_bus_that_evicts_is_refused(servers):
    with connect(servers.identity.redis_url("bus-redis")) as bus:
        bus.config_set("maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
        try:
            assert "noeviction on the bus" in servers.run("check", "--deploy").stderr
        finally:
            bus.config_set("maxmemory", "0", "maxmemory-policy", "noeviction")
