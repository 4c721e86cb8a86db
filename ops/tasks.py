from celery import shared_task
from django.db import close_old_connections

from ops import reconciliation


@shared_task
def reconcile(full: bool = False) -> None:
    close_old_connections()
    reconciliation.reconcile(full=full)
