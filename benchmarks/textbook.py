"""The baseline: DRF on WSGI, a Redis lock, a decrement, and one Celery task for each gift.

It is a whole Django project, written as a tutorial would have it and then given every easy
advantage: no middleware, persistent connections, a price list in memory, and no rate limits,
room log or ledger. It uses the same servers as giftroom, with the same durability.
"""

import os
import uuid

import django
import environ
import jwt
import redis
from celery import Celery
from django.conf import settings

settings.configure(
    SECRET_KEY=os.environ["TEXTBOOK_JWT_SECRET"],
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {**environ.Env().db("TEXTBOOK_DATABASE_URL"), "CONN_MAX_AGE": None}},
    REST_FRAMEWORK={
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
        "UNAUTHENTICATED_USER": None,
    },
)
django.setup()

from django.core.wsgi import get_wsgi_application
from django.db import connection, models, transaction
from django.urls import path
from rest_framework import authentication, exceptions, serializers, views
from rest_framework.response import Response

PRICES = {"heart": 1, "rose": 10, "star": 100}

wallets = redis.Redis.from_url(os.environ["TEXTBOOK_WALLET_REDIS_URL"])
app = Celery("textbook", broker=os.environ["TEXTBOOK_BROKER_URL"], fixups=[])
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
        user, asked = request.user, serializer.validated_data
        amount = PRICES[asked["gift"]] * asked["quantity"]
        order_id = uuid.uuid4().hex
        key = f"key:{user}:{request.headers['Idempotency-Key']}"
        with wallets.lock(f"lock:{user}", timeout=5):
            if earlier := wallets.set(key, order_id, nx=True, get=True, ex=86400):
                return Response({"id": earlier.decode()}, 201)
            balance = wallets.decrby(f"balance:{user}", amount)
            if balance < 0:
                wallets.incrby(f"balance:{user}", amount)
                wallets.delete(key)
                return Response({"code": "insufficient_balance"}, 402)
        record_gift.delay(order_id=order_id, user=user, room=room, amount=amount, **asked)
        return Response({"id": order_id, "amount": amount, "balance": balance}, 201)


urlpatterns = [path("api/v1/rooms/<str:room>/gifts", Send.as_view())]
application = get_wsgi_application()


def fund(users, amount):
    with connection.schema_editor() as editor:
        editor.create_model(Wallet)
        editor.create_model(Order)
    Wallet.objects.bulk_create([Wallet(user, amount) for user in users], batch_size=5000)
    wallets.mset({f"balance:{user}": amount for user in users})
