from django.contrib.auth.models import Group, Permission

READY_MADE = {
    "Support": (
        "ops.view_wallets",
        "ops.freeze_wallets",
        "ops.view_correction",
        "ops.add_correction",
        "ops.approve_correction",
    ),
    "Operations": (
        "ops.view_overview",
        "ops.handle_dead_letters",
        "ops.change_controllersettings",
        "gifts.view_switch",
        "gifts.add_switch",
        "gifts.add_room",
        "gifts.change_room",
        "gifts.add_gift",
        "gifts.change_gift",
        "gifts.change_policy",
        "gifts.view_currency",
        "gifts.add_apikey",
        "gifts.change_apikey",
        "ops.handle_leaderboards",
        "gifts.view_battle",
        "gifts.add_battle",
        "gifts.view_webhook",
        "gifts.view_delivery",
        "gifts.replay_delivery",
    ),
    "Finance": (
        "ops.view_books",
        "ops.view_reconciliation",
        "ops.add_reconciliation",
        "ops.view_correction",
        "gifts.add_currency",
        "gifts.change_currency",
        "gifts.view_staffaction",
        "gifts.view_payout",
        "gifts.add_payout",
        "ops.view_balanceimport",
        "ops.add_balanceimport",
    ),
}


def provide_groups() -> None:
    """Every migration sets them afresh, so that they keep up with new pages."""
    permissions = Permission.objects.select_related("content_type")
    by_name = {f"{each.content_type.app_label}.{each.codename}": each for each in permissions}
    for name, granted in READY_MADE.items():
        group, _ = Group.objects.get_or_create(name=name)
        group.permissions.set(by_name[permission] for permission in granted)
