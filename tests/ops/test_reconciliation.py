from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from ops.metrics import _read_control_database
from ops.models import Reconciliation
from ops.reports.reconciliation import reconcile
from tests.wallet.helpers import SHARD, balance, booked, cache, fund, sql
from wallet.models import ShardState
from wallet.recovery import outbox


@pytest.fixture
def funded(web, user):
    fund(user, 100)
    outbox.compensate(SHARD)
    web(balance(user))


def test_a_clean_run_reports_what_it_checked(funded):
    report = reconcile(full=False)

    assert (report.result, report.entries, report.cached_wallets) == ("clean", 1, 1)
    assert report.finished_at


def test_the_report_lists_each_repair_of_the_cache(web, user, funded):
    cache().redis.hset(cache().keys.wallet(user), "s:diamond", 40)
    call_command("reconcile")

    report = Reconciliation.objects.latest("pk")
    finding = report.findings.get()
    assert (report.result, finding.subject, finding.repaired) == ("repaired", user, True)
    assert finding.expected.startswith("100 diamond")
    assert finding.found.startswith("60 diamond")
    assert web(balance(user)) == 100


def test_the_books_are_reported_and_never_repaired(user, funded):
    sql("UPDATE wallet_wallet SET credited = 150")
    with pytest.raises(CommandError):
        call_command("reconcile", "--full")

    assert Reconciliation.objects.latest("pk").result == "differences"
    assert booked(user).credited == 150


def test_a_shard_that_is_out_of_reach_is_named_and_the_others_are_checked(funded):
    ShardState.objects.using("shard1").all().delete()
    report = reconcile(full=False)

    assert (report.result, report.entries) == ("incomplete", 1)
    assert "shard1" in report.notes


def test_a_run_that_missed_a_shard_silences_no_alert(funded):
    def gauges():
        return {family.name: family.samples[0].value for family in _read_control_database()}

    sql("UPDATE wallet_wallet SET credited = 150")
    Reconciliation.objects.all().delete()
    reconcile(full=True)
    Reconciliation.objects.update(started_at=timezone.now() - timedelta(hours=4))
    before = gauges()["giftroom_open_differences"]
    ShardState.objects.using(SHARD).all().delete()

    assert reconcile(full=False).result == "incomplete"
    assert gauges()["giftroom_open_differences"] == before > 0
    assert gauges()["giftroom_reconciliation_age_seconds"] >= 4 * 3600
