"""The shipped rules and dashboard, against a real Prometheus that scrapes the stack."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from giftroom.stack.folder import listen_anywhere
from ops.load import measures
from tests.client import eventually, unique
from wallet.outages import Outage

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "deploy" / "prometheus"
RULES = (SHIPPED / "alerts.yml").read_text()


def free_address():
    with listen_anywhere() as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


@pytest.fixture(scope="module")
def prometheus(live, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    config = (SHIPPED / "prometheus.yml").read_text().replace("15s", "1s")
    (folder / "prometheus.yml").write_text(config.replace(":8000", f":{live.port}"))
    (folder / "alerts.yml").write_text(RULES)
    (folder / "giftroom.key").write_text(
        live.run("api_key", "create", unique(), "--scopes", "metrics").stdout
    )
    address = free_address()
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(
        ["prometheus", *options], cwd=folder, stderr=subprocess.DEVNULL
    ) as process:
        try:
            eventually(lambda: ask(f"http://{address}", "up == 1"), 40)
            yield f"http://{address}"
        finally:
            process.terminate()


def ask(prometheus, query):
    try:
        answer = httpx.get(f"{prometheus}/api/v1/query", params={"query": query}, trust_env=False)
    except httpx.ConnectError:
        return []
    assert answer.status_code in (200, 503), answer.text
    series = answer.json()["data"]["result"] if answer.is_success else []
    return [each for each in series if each["value"][1] != "NaN"]


def test_promtool_accepts_the_rules_and_their_tests():
    subprocess.run(["promtool", "test", "rules", SHIPPED / "alerts_test.yml"], check=True)


def test_every_alert_has_a_test_and_a_runbook():
    alerts = set(re.findall(r"- alert: (\w+)", RULES))

    assert alerts == set(re.findall(r"alertname: (\w+)", (SHIPPED / "alerts_test.yml").read_text()))
    assert alerts == set(re.findall(r"## (\w+)", (ROOT / "docs" / "runbooks.md").read_text()))


def test_every_query_of_the_dashboard_and_the_rules_finds_data(live, prometheus, viewer, room):
    live.run("reconcile")
    dashboard = json.loads((ROOT / "deploy" / "grafana" / "giftroom.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += re.findall(r"giftroom_\w+(?:\{[^}]*\})?", RULES)

    for query in queries:
        asked = query.replace("$__rate_interval", "1m")
        eventually(lambda q=asked: ask(prometheus, q) or not viewer.send(room, key="same"), 20)
    assert ask(prometheus, 'ALERTS{alertname!="GiftroomTopTierDrops",alertstate="firing"}') == []


def test_the_workers_counters_are_scraped_and_no_label_names_anybody(platform, viewer, room):
    def drained():
        return sum(
            platform.metric(f'giftroom_drained_orders_total{{shard="shard{n}"}}') for n in (0, 1)
        )

    before = drained()
    order = viewer.send(room).json()["id"]
    platform.http.get(f"{platform.stack['url']}/overlay/{room}")
    eventually(lambda: drained() > before)
    text = platform.get(f"{platform.stack['url']}/metrics").text

    assert not re.search(f"{viewer.id}|{room}|{order}", text)
    assert "django_http_requests_total_by_method_total" in text


def test_a_second_worker_on_another_machine_serves_its_own_counters(live):
    def scraped():
        with suppress(httpx.ConnectError):
            return httpx.get(f"http://{address}/metrics", trust_env=False).text

    address, environment = free_address(), live.process_environment()
    del environment["PROMETHEUS_MULTIPROC_DIR"]
    command = [
        sys.executable,
        "-m",
        "celery",
        "-q",
        "-A",
        "giftroom.celery",
        "worker",
        "-n",
        "second",
    ]
    with subprocess.Popen(
        command, env={**environment, "GIFTROOM_WORKER_METRICS": address}
    ) as worker:
        try:
            assert 'giftroom_drained_orders_total{shard="shard1"}' in eventually(scraped, 30)
        finally:
            worker.kill()


def test_the_controller_reads_the_busiest_database_from_prometheus(prometheus, settings):
    settings.PROMETHEUS_URL = prometheus
    settings.DATABASE_CPU_QUERY = '85 * giftroom_shard_up{shard="shard1"} or 3 * giftroom_shard_up'
    assert measures.database_cpu_percent() == 85

    for settings.DATABASE_CPU_QUERY in ("no_such_series", "not ( a query"):
        with pytest.raises(Outage):
            measures.database_cpu_percent()
