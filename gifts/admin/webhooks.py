from collections.abc import Callable
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from gifts import trail
from gifts.admin.base import (
    AuditedAdmin,
    ReadOnlyAdmin,
    ReasonForm,
    actor_of,
    id_in,
    posted,
    require,
    show,
)
from gifts.events import addresses, deliveries
from gifts.models import Delivery, EventType, Webhook
from gifts.trail import Action
from wallet.days import local_time
from wallet.refusals import Refusal
from wallet.transfers import time_in

REPLAY = "gifts.replay_delivery"


class WebhookForm(forms.ModelForm[Webhook]):
    types = forms.MultipleChoiceField(
        label=_("Events"),
        choices=EventType.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none ticked, it gets all."),
    )

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        try:
            async_to_sync(addresses.vet)(url)
        except Refusal:
            text = _("Give a public https:// address, or one in GIFTROOM_WEBHOOK_NETWORKS.")
            raise forms.ValidationError(text) from None
        return url


class ReplayForm(ReasonForm):
    since = forms.DateTimeField(
        label=_("From"), widget=forms.DateTimeInput({"type": "datetime-local"})
    )
    field_order = ("since",)


@admin.register(Webhook)
class WebhookAdmin(AuditedAdmin):
    form = WebhookForm
    list_display = ("id", "url", "active", "failing", "links")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        secret = ["secret"] if self.has_change_permission(request, obj) else []
        return ["id", "url", *secret, "types", "batch_size", "active"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["id"] if obj else []

    def has_add_permission(self, request: HttpRequest) -> bool:
        return Webhook.objects.count() < deliveries.MOST_WEBHOOKS and super().has_add_permission(
            request
        )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list the whole log, and ask for leave to delete each line."""
        return [str(webhook) for webhook in objs], {}, set(), []

    def get_urls(self) -> list[URLPattern]:
        return [
            path("replay/", self.admin_site.admin_view(replay_since), name="replay_since"),
            *super().get_urls(),
        ]

    @admin.display(description=_("Failing with"))
    def failing(self, webhook: Webhook) -> str | None:
        stuck = webhook.deliveries.filter(status=Delivery.Status.PENDING, attempts__gt=0).first()
        return (
            format_html('<span class="badge bad">{}</span>', stuck.outcome[:40]) if stuck else None
        )

    @admin.display(description="")
    def links(self, webhook: Webhook) -> str:
        log = reverse("admin:gifts_delivery_changelist", query={"webhook__id__exact": webhook.id})
        again = reverse("admin:replay_since", query={"webhook": webhook.id})
        return format_html(
            '<a href="{}">{}</a> · <a href="{}">{}</a>', log, _("Log"), again, _("Replay…")
        )


def replay_since(request: HttpRequest) -> HttpResponse:
    require(request, REPLAY)
    name = id_in(request, "webhook")
    webhook = get_object_or_404(Webhook, id=name)
    form = ReplayForm(posted(request))
    if form.is_valid():
        since, reason = form.cleaned_data["since"], form.cleaned_data["reason"]
        with transaction.atomic():
            deliveries.replay_since(webhook, max(0, int(since.timestamp() * 1000)))
            trail.record(actor_of(request), Action.REPLAY, f"webhook:{name}", reason, since=since)
        return redirect("admin:gifts_delivery_changelist")
    intro = _("Every event since then is sent again, in new deliveries but under its own id.")
    words = {"intro": intro, "button": _("Replay"), "back": "../"}
    return show(request, "ask", _("Replay events to %s") % name, form=form, **words)


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ("created", "webhook", "events", "status", "attempts", "outcome", "id")
    list_display_links = None
    list_filter = ("status", "webhook")
    sortable_by = ()
    actions = ("replay", "skip")

    def has_replay_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(REPLAY)

    @admin.display(description=_("time"))
    def created(self, delivery: Delivery) -> Any:
        return local_time(time_in(delivery.id))

    @admin.action(description=_("Send now, or again"), permissions=["replay"])
    def replay(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> None:
        self._each(request, chosen, Action.REPLAY, deliveries.replay)

    @admin.action(description=_("Skip, so that later events go on"), permissions=["replay"])
    def skip(self, request: HttpRequest, chosen: QuerySet[Delivery]) -> None:
        self._each(request, chosen, Action.SKIP, deliveries.skip)

    @transaction.atomic
    def _each(
        self,
        request: HttpRequest,
        chosen: QuerySet[Delivery],
        action: Action,
        do: Callable[[str, str], object],
    ) -> None:
        for delivery in chosen:
            do(delivery.webhook_id, delivery.id)
            trail.record(
                actor_of(request), action, f"webhook:{delivery.webhook_id}", delivery=delivery.id
            )
        self.message_user(request, _("Done"))
