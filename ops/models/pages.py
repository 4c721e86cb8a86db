from django.db import models


class Page(models.Model):
    """Has no table. It carries the permissions of pages that have no model."""

    class Meta:
        managed = False
        default_permissions = ()
        permissions = (
            ("view_wallets", "Can search and read wallets"),
            ("freeze_wallets", "Can freeze wallets and set spending limits"),
            ("view_overview", "Can view the live overview"),
            ("handle_dead_letters", "Can inspect, retry and void dead letters"),
            ("handle_leaderboards", "Can view and rebuild the leaderboards"),
            ("view_books", "Can view the daily report and export the ledger"),
        )

    def __str__(self) -> str:
        return "page"
