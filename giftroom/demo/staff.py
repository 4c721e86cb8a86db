"""An account for each job. They work only while the stack runs with `--demo`."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User

from ops.staff.sign_in import DEMO_DOMAIN

ACCOUNTS = {
    "demo-support": "Support",
    "demo-support-2": "Support",
    "demo-operations": "Operations",
    "demo-finance": "Finance",
    "demo-admin": None,
}


def provide_demo_staff(password: str) -> None:
    existing = User.objects.filter(username__in=ACCOUNTS).values_list("username", flat=True)
    if missing := sorted(ACCOUNTS.keys() - set(existing)):
        hashed = make_password(password)
        for name in missing:
            job, email = ACCOUNTS[name], name + DEMO_DOMAIN
            user = User.objects.create(
                username=name, email=email, password=hashed, is_staff=True, is_superuser=not job
            )
            user.groups.set(Group.objects.filter(name=job))
