from django.db import migrations

from wallet.append_only import append_only


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("gifts", "0005_rooms_to_switches")]
    operations = [
        migrations.RemoveField("room", "paused_by_staff"),
        migrations.RemoveField("room", "sends_per_second"),
        *append_only("gifts_staffaction", "The audit trail is append-only."),
    ]
