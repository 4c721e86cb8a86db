from django.db import migrations

from wallet.append_only import append_only


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("gifts", "0007_around_the_gift")]
    operations = append_only("gifts_payout", "Payouts are append-only.")
