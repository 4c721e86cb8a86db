"""An account for each job. They work only while the stack runs with `--demo`."""

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User

ACCOUNTS = {
    "demo-support": "Support",
    "demo-support-2": "Support",
    "demo-operations": "Operations",
    "demo-finance": "Finance",
    "demo-admin": None,
}


def provide_demo_staff(password: str) -> None:
    accounts = User.objects.filter(username__in=ACCOUNTS)
    accounts.update(is_active=settings.DEMO)
    if settings.DEMO and (missing := ACCOUNTS.keys() - {user.username for user in accounts}):
        hashed = make_password(password)
        for name in sorted(missing):
            job = ACCOUNTS[name]
            user = User.objects.create(
                username=name, password=hashed, is_staff=True, is_superuser=not job
            )
            user.groups.set(Group.objects.filter(name=job))
