"""The admin's pages, by the job that they serve."""

from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class Item(NamedTuple):
    name: StrOrPromise
    about: StrOrPromise
    view: str
    permission: str


def _list(name: StrOrPromise, about: StrOrPromise, model: str) -> Item:
    app, model_name = model.split(".")
    return Item(name, about, f"{app}_{model_name}_changelist", f"{app}.view_{model_name}")


SECTIONS = {
    _("Support"): (
        Item(
            _("Find a wallet"),
            _("By user, order or payment. Refund, freeze and adjust from there."),
            "search",
            "ops.view_wallets",
        ),
        _list(
            _("Refunds and adjustments"),
            _("Follow them, and approve a colleague's."),
            "ops.correction",
        ),
    ),
    _("Operations"): (
        Item(
            _("Overview"),
            _("Live load, the shards, and the system level."),
            "overview",
            "ops.view_overview",
        ),
        _list(_("Rooms"), _("Pause a room, reduce its effects or change its limit."), "gifts.room"),
        _list(_("Switches"), _("Who set what, why, and until when."), "gifts.switch"),
        _list(_("Controller"), _("When the system degrades by itself."), "ops.controllersettings"),
        Item(
            _("Dead letters"),
            _("Orders that could not be booked."),
            "dead_letters",
            "ops.handle_dead_letters",
        ),
    ),
    _("The platform"): (
        _list(_("Gifts"), _("Prices, icons and effects."), "gifts.gift"),
        _list(_("Limits"), _("What one viewer and one room may send."), "gifts.policy"),
        Item(
            _("Leaderboards"),
            _("Top rooms, and a room's top senders."),
            "leaderboards",
            "ops.handle_leaderboards",
        ),
        _list(_("Battles"), _("Scores and results."), "gifts.battle"),
        _list(_("Webhooks"), _("Where events are sent."), "gifts.webhook"),
        _list(_("Deliveries"), _("What was sent, and what the receiver said."), "gifts.delivery"),
        _list(_("API keys"), _("For the platform's servers."), "gifts.apikey"),
    ),
    _("Finance"): (
        Item(
            _("Daily report"),
            _("From a day's opening balance to its closing."),
            "daily_report",
            "ops.view_books",
        ),
        _list(_("Reconciliations"), _("Whether the books hold."), "ops.reconciliation"),
        Item(
            _("Earnings"),
            _("What a streamer has earned, and can be paid."),
            "earnings",
            "gifts.view_payout",
        ),
        _list(_("Payouts"), _("What streamers have been paid."), "gifts.payout"),
        _list(_("Imports"), _("Opening balances from another wallet."), "ops.balanceimport"),
        Item(_("Exports"), _("CSV files for Excel."), "exports", "ops.view_books"),
        _list(_("Currencies"), _("Tiers, and the streamer's share."), "gifts.currency"),
    ),
    _("Staff"): (
        _list(_("Audit trail"), _("Everything that staff have done."), "gifts.staffaction"),
        _list(_("Accounts"), _("Add a colleague, or reset a second factor."), "auth.user"),
        _list(_("Groups"), _("What each job may do."), "auth.group"),
    ),
}


def menu_for(request: HttpRequest) -> list[dict[str, Any]]:
    def may_open(item: Item) -> bool:
        # As everywhere in the admin, whoever may change a thing may view it.
        either = (item.permission, item.permission.replace(".view_", ".change_"))
        return any(map(request.user.has_perm, either))

    sections = {
        name: [
            {**item._asdict(), "url": reverse(f"admin:{item.view}")}
            for item in filter(may_open, items)
        ]
        for name, items in SECTIONS.items()
    }
    return [{"name": name, "pages": pages} for name, pages in sections.items() if pages]
