from django.db import migrations


def forbid(verb: str) -> migrations.RunSQL:
    name = f"wallet_entry_no_{verb.lower()}"
    return migrations.RunSQL(
        [
            f"CREATE TRIGGER {name} BEFORE {verb} ON wallet_entry FOR EACH ROW "
            "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'The ledger is append-only.'"
        ],
        [f"DROP TRIGGER {name}"],
    )


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("wallet", "0001_initial")]
    operations = [forbid("UPDATE"), forbid("DELETE")]
