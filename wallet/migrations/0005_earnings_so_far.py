from django.db import migrations

SHARE = "IF(JSON_VALID({0}.details), JSON_EXTRACT({0}.details, '$.share_bps'), 0)".format

ADD_UP = f"""
    INSERT INTO wallet_earning (account, currency, booked_quarter, sent_quarter, gifts, refunds, shares)
    SELECT account, currency, booked_ms DIV 900000, CAST(CONV(LEFT(id, 11), 16, 10) AS SIGNED) DIV 900000,
      SUM(IF(kind = 'gift', amount, 0)), SUM(IF(kind = 'gift', 0, amount)),
      SUM(IF(kind = 'gift', amount, -amount) * COALESCE(CAST(IF(kind = 'gift', {SHARE("entry")}, (
        SELECT {SHARE("charge")} FROM wallet_entry AS charge WHERE charge.id = LEFT(entry.id, 30)
      )) AS SIGNED), 0))
    FROM wallet_entry AS entry WHERE NOT voided AND LEFT(account, 9) = 'streamer:'
    GROUP BY 1, 2, 3, 4"""  # noqa: S608


class Migration(migrations.Migration):
    dependencies = [("wallet", "0004_limits_and_earnings")]
    operations = [migrations.RunSQL([ADD_UP], ["DELETE FROM wallet_earning"])]
