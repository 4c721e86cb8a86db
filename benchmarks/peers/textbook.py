"""Three usual ways to charge a gift in Django, each a DRF view on WSGI.

They are written as a tutorial would have them, and then given every easy advantage: no middleware,
persistent connections, a price list in memory, and no rate limits or room log. They use the same
servers as giftroom, with the same durability.
"""

import os
import uuid
import zlib

import django
import environ
import jwt
import redis
from celery import Celery
from django.conf import settings

settings.configure(
    SECRET_KEY=os.environ["PEER_JWT_SECRET"],
    ALLOWED_HOSTS=["127.0.0.1"],
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "mptt", "hordak"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {**environ.Env().db("PEER_DATABASE_URL"), "CONN_MAX_AGE": None}},
    REST_FRAMEWORK={
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
        "UNAUTHENTICATED_USER": None,
    },
)
django.setup()

from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, models, transaction
from django.urls import path
from hordak.models import Account
from moneyed import Money
from rest_framework import authentication, exceptions, serializers, views
from rest_framework.response import Response

PRICES = {"heart": 1, "rose": 10, "star": 100}
HORDAK_ACCOUNTS = 500

wallets = redis.Redis.from_url(os.environ["PEER_WALLET_REDIS_URL"])
app = Celery("textbook", broker=os.environ["PEER_BROKER_URL"], fixups=[])
app.conf.task_ignore_result = True


class Wallet(models.Model):
    user = models.CharField(max_length=64, primary_key=True)
    balance = models.BigIntegerField()

    class Meta:
        app_label = "textbook"


class Order(models.Model):
    order_id = models.CharField(max_length=32, unique=True)
    user = models.CharField(max_length=64, db_index=True)
    room = models.CharField(max_length=64)
    gift = models.CharField(max_length=64)
    quantity = models.IntegerField()
    amount = models.BigIntegerField()

    class Meta:
        app_label = "textbook"


@app.task
def record_gift(**order):
    with transaction.atomic():
        Order.objects.create(**order)
        Wallet.objects.filter(user=order["user"]).update(
            balance=models.F("balance") - order["amount"]
        )


class BearerToken(authentication.BaseAuthentication):
    def authenticate(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            return jwt.decode(token, settings.SECRET_KEY, ["HS256"])["sub"], None
        except jwt.InvalidTokenError as error:
            raise exceptions.AuthenticationFailed from error


class SendSerializer(serializers.Serializer):
    gift = serializers.ChoiceField(list(PRICES))
    quantity = serializers.IntegerField(min_value=1)


class Send(views.APIView):
    authentication_classes = (BearerToken,)

    def post(self, request, room):
        serializer = SendSerializer(data=request.data)
        serializer.is_valid(raise_exception=True)
        asked = serializer.validated_data
        amount = PRICES[asked["gift"]] * asked["quantity"]
        order = {"user": request.user, "room": room, "amount": amount, **asked}
        return self.charge(order, request.headers["Idempotency-Key"])


class Textbook(Send):
    """A Redis lock, a decrement, and one Celery task for each gift."""

    def charge(self, order, key):
        user, amount, order_id = order["user"], order["amount"], uuid.uuid4().hex
        key = f"key:{user}:{key}"
        with wallets.lock(f"lock:{user}", timeout=5):
            if earlier := wallets.set(key, order_id, nx=True, get=True, ex=86400):
                return Response({"id": earlier.decode()}, 201)
            balance = wallets.decrby(f"balance:{user}", amount)
            if balance < 0:
                wallets.incrby(f"balance:{user}", amount)
                wallets.delete(key)
                return Response({"code": "insufficient_balance"}, 402)
        record_gift.delay(order_id=order_id, **order)
        return Response({"id": order_id, "amount": amount, "balance": balance}, 201)


class SelectForUpdate(Send):
    """One transaction. The order's unique id is the key."""

    @transaction.atomic
    def charge(self, order, key):
        wallet = Wallet.objects.select_for_update().get(user=order["user"])
        if wallet.balance < order["amount"]:
            return Response({"code": "insufficient_balance"}, 402)
        wallet.balance -= order["amount"]
        wallet.save(update_fields=["balance"])
        Order.objects.create(order_id=key, **order)
        return Response({"id": key, "amount": order["amount"], "balance": wallet.balance}, 201)


class Hordak(Send):
    """Only the transfer: it reads no account, and checks neither a balance nor a key."""

    def charge(self, order, key):
        viewer, streamer = (
            Account(pk=zlib.crc32(order[name].encode()) % HORDAK_ACCOUNTS + 1, currencies=["EUR"])
            for name in ("user", "room")
        )
        return Response({"id": viewer.transfer_to(streamer, Money(order["amount"], "EUR")).pk}, 201)


urlpatterns = [
    path(f"{view.__name__}/rooms/<str:room>/gifts", view.as_view())
    for view in (Textbook, SelectForUpdate, Hordak)
]
application = get_wsgi_application()


def fund(users, amount):
    with connection.schema_editor() as editor:
        editor.create_model(Wallet)
        editor.create_model(Order)
    Wallet.objects.bulk_create([Wallet(user, amount) for user in users], batch_size=5000)
    wallets.mset({f"balance:{user}": amount for user in users})
    call_command("migrate", verbosity=0)
    for number in range(HORDAK_ACCOUNTS):
        Account.objects.create(name=str(number), currencies=["EUR"])
