from django.db import migrations


def append_only(table: str, message: str) -> list[migrations.RunSQL]:
    """Triggers that refuse to change or delete a row. Their migration cannot be atomic."""
    return [
        migrations.RunSQL(
            [
                f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} FOR EACH ROW "
                f"SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '{message}'"
            ],
            [f"DROP TRIGGER {table}_no_{verb}"],
        )
        for verb in ("update", "delete")
    ]
