import io
import re

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError

from ops.moving import importing
from ops.moving.cells import Problem
from ops.moving.reading import read_balances
from tests.client import eventually, unique
from tests.staff import rows_of, words
from tests.wallet.helpers import audit, balance
from wallet.models import Entry
from wallet.recovery import outbox

CLEAN = "user,balance\nalice,1200000\n007,5\n"


def read(content):
    data = content if isinstance(content, bytes) else content.encode()
    found = read_balances(io.BytesIO(data), "diamond", {"diamond", "bean"})
    return [each[:2] if isinstance(each, Problem) else each[:3] for each in found]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffuser;balance\r\nalice;1200000\r\n007;5\r\n",
        "sep=;\nBalances, March;;\n;;\n USER ID ; Name; Balance ;\n\n"
        "alice ;A; 1.200.000,00;\n;;\n007;B;5,0",
        'Amount\tUser_Id\r"1,200,000"\talice\r5.00\t\'007\r1200005\tTotal\r',
        "user,balance,currency\nalice,1\u00a0200\u00a0000,Diamond\n"
        'user,balance,currency\n="007",+5,DIAMOND\n',
        "用户ID,余额\n\u200balice,\uff11200000\n007,5\n合计,1200005\n",
        "三月余额\nuser,name,balance\nalice,爱丽丝,1200000\n007,,5\n".encode("gbk"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert read(content) == read(CLEAN) == [("alice", "diamond", 1_200_000), ("007", "diamond", 5)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("bob,1.000", "ambiguous_amount"), ('bob,"12,500"', "ambiguous_amount"),
        ("bob,1,000", "extra_cells"), ("bob,1.5", "bad_amount"), ("bob,1E+06", "bad_amount"),
        ("bob,", "bad_amount"), ("bob,1.000.00", "bad_amount"), ("bob,\u0665", "bad_amount"),
        ("bob,-3", "negative"), ("bob,1000000000001", "too_large"),
        (f"bob,{'9' * 5000}", "bad_amount"),
        ("1.2E+17,5", "converted_id"), ("1.2e17,5", "converted_id"), ("1234.0,5", "converted_id"),
        ("1-Mar,5", "converted_id"), ("123456789012345000,5", "rounded_ids"), ("bo b,5", "bad_id"),
        (",5", "bad_id"), ("Total,7", "bad_total"), ('"bob,5', "not_csv"),
        ("b" * 200_000, "not_csv"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_what_is_ambiguous_is_refused_with_its_row_and_cause(row, cause):
    assert read(f"A title\n\nuser,balance\nalice,1\n\n{row}\n")[-1] == (6, cause)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("alice,5\n", (1, "no_header")),
        (CLEAN.encode("utf-16"), (1, "no_header")),
        (b"PK\x03\x04" + bytes(range(256)) * 9, (1, "no_header")),
        ("user,amount,balance\na,1,2\n", (1, "two_columns")),
        ("user,balance\n\n", (3, "no_rows")),
        ("user,balance,note\nalice,12,500\n", (2, "split_number")),
        ("user,balance,unit\nalice,12,Bean\n", (2, "unnamed_currency")),
        ("name,user,balance\nTotal,2,300\n", (2, "bad_total")),
        ("user,balance,currency\na,1,daimond\n", (2, "unknown_currency")),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_file_that_is_no_table_of_balances_is_refused(content, problem):
    assert read(content)[-1] == problem


def test_long_ids_that_are_not_all_round_are_genuine():
    assert len(read("user,balance\n123456789012345000,1\n123456789012345671,1\n")) == 2


@pytest.fixture
def run(shards, tmp_path, capsys):
    def run(content, *options):
        (tmp_path / "in.csv").write_text(content)
        call_command("import_balances", tmp_path / "in.csv", *options)
        return capsys.readouterr().out

    return run


def entries():
    return sum(Entry.objects.using(shard).count() for shard in ("shard0", "shard1"))


def test_a_second_run_credits_nothing_however_late_it_comes(web, run, monkeypatch):
    assert web(balance("alice")) == 0
    assert "Would credit 2 wallets with 1,200,005 diamond" in run(CLEAN, "--dry-run")
    assert entries() == 0
    run(CLEAN)
    monkeypatch.setattr("wallet.transfers.KEY_LIFETIME_MS", -1000)

    assert "Credited 1 wallets with 9 diamond. Imported before: 2. Empty: 1." in run(
        f"{CLEAN}new,9\nnil,0\n"
    )
    for shard in ("shard0", "shard1"):
        outbox.compensate(shard)
        assert audit(shard=shard)[0] == []
    assert (web(balance("alice")), entries()) == (1_200_000, 3)


def test_one_bad_row_stops_the_whole_file(run, capsys):
    run(CLEAN)
    with pytest.raises(CommandError, match=r"errors: 3\. Nothing was credited"):
        run("user,balance\nbob,1\nalice,2\ncarol,1.000\nbob,1\n")

    assert re.findall(r"Row (\d): '(\S+)", capsys.readouterr().err) == [
        ("3", "alice:"),
        ("4", "1.000':"),
        ("5", "bob':"),
    ]
    assert entries() == 2


def test_a_run_that_broke_off_is_finished_by_the_next(run, monkeypatch):
    def book_once(shard, transfers):
        if entries():
            raise OperationalError(2013, "Lost connection")
        return book(shard, transfers)

    content, book = "user,balance\n" + "".join(f"u{n},3\n" for n in range(50)), outbox.book_credits
    monkeypatch.setattr(importing, "BATCH", 10)
    with monkeypatch.context() as crash, pytest.raises(CommandError, match="out of reach"):  # noqa: PT012
        crash.setattr(outbox, "book_credits", book_once)
        run(content)

    assert "Credited 40 wallets with 120 diamond. Imported before: 10." in run(content)


def test_the_export_reads_back_as_what_was_imported(run, tmp_path):
    run("user,balance\n'007,1\n-x,2\n'1.0,3\n'123456789012345000,4\n@me,5\n'1-Mar,6\n")
    for shard in ("shard0", "shard1"):
        outbox.compensate(shard)
    call_command("export_balances", tmp_path / "out.csv")

    assert "Imported before: 6." in run((tmp_path / "out.csv").read_text())


def test_an_upload_has_a_dry_run_and_takes_a_second_person(finance, staff, platform):
    viewer = platform.new_viewer()

    def upload(rows):
        file = {"file": ("余额.csv", f"user;balance\n{rows}\n".encode())}
        return finance.post("ops/balanceimport/upload/", file, currency="diamond")

    finance.waits_for(upload(f"{viewer.id};1.000"), "2 1.000 This could be thousands or a fraction")
    page = upload(f"{viewer.id};1000\n{unique()};5")
    finance.waits_for(page, "Wallets to credit 2 Amount +1,005 diamond")
    decide = str(page.url).replace("/change/", "/decide/")
    assert "not yours to approve" in words(finance.post(decide, approve=""))
    assert viewer.balance() == 0

    finance.waits_for(staff.post(decide, approve=""), "Done")
    eventually(lambda: viewer.balance() == 1000)
    export = finance.get("exports/", what="balances", first="2020-01-01", last="2020-01-01")
    assert {"user": viewer.id, "currency": "diamond", "balance": "1000"} in rows_of(export)
