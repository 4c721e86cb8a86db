from asgiref.sync import async_to_sync
from django.conf import settings
from django.contrib import messages
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from gifts.admin.base import ReasonForm, actor_of, posted, show
from ops import letters
from ops.admin.pages import page
from ops.reach import OutOfReach, ask_database, ask_shards
from wallet.models import DeadLetter
from wallet.outages import Outage

MOST_SHOWN = 100


@page("dead-letters/", "ops.handle_dead_letters")
def dead_letters(request: HttpRequest) -> HttpResponse:
    def oldest(shard: str) -> tuple[int, list[DeadLetter]]:
        found = DeadLetter.objects.using(shard).order_by("pk")
        return found.count(), list(found[:MOST_SHOWN])

    answers, down = async_to_sync(ask_shards)(oldest)
    shown = [(shard, letter) for shard, (_count, some) in answers.items() for letter in some]
    count = sum(count for count, _some in answers.values())
    return show(request, "dead_letters", _("Dead letters"), letters=shown, count=count, down=down)


@page("dead-letters/<str:shard>/<int:number>/", "ops.handle_dead_letters")
def dead_letter(request: HttpRequest, shard: str, number: int) -> HttpResponse:
    if shard not in settings.SHARDS:
        raise Http404
    found = DeadLetter.objects.using(shard).filter(pk=number)
    form = ReasonForm(None if "retry" in request.POST else posted(request))
    try:
        letter = async_to_sync(ask_database)(shard, lambda _shard: found.get())
        if "retry" in request.POST:
            return _retry(request, shard, letter)
        if form.is_valid():
            letters.void_letter(shard, letter, actor=actor_of(request), **form.cleaned_data)
            messages.success(request, _("The order is voided, and its coins are released."))
            return redirect("admin:dead_letters")
    except DeadLetter.DoesNotExist:
        messages.info(request, _("That dead letter has been booked or voided already."))
        return redirect("admin:dead_letters")
    except (OperationalError, Outage) as error:
        raise OutOfReach(shard) from error
    title, record = _("Dead letter %s") % f"{shard}:{number}", letters.record_of(letter)
    return show(request, "dead_letter", title, letter=letter, record=record, form=form)


def _retry(request: HttpRequest, shard: str, letter: DeadLetter) -> HttpResponse:
    if letters.retry_letter(shard, letter, actor=actor_of(request)):
        messages.success(request, _("The order is in the ledger."))
        return redirect("admin:dead_letters")
    messages.error(request, _("It failed again. The error below is the new one."))
    return redirect(request.path)
