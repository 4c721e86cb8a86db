from django.urls import path

from giftroom.api import catalogue, health, orders, wallets

urlpatterns = [
    path("api/v1/rooms/<str:room>/gifts", orders.RoomGifts.as_view()),
    path("api/v1/rooms/<str:room>", catalogue.RoomDetail.as_view()),
    path("api/v1/gifts", catalogue.GiftList.as_view()),
    path("api/v1/gifts/<str:gift>", catalogue.GiftDetail.as_view()),
    path("api/v1/wallet", wallets.OwnWallet.as_view()),
    path("api/v1/users/<str:user>/wallet", wallets.UserWallet.as_view()),
    path("api/v1/users/<str:user>/statement", wallets.Statement.as_view()),
    path("api/v1/topups", wallets.TopUps.as_view()),
    path("api/v1/topups/<path:payment_id>", wallets.TopUpDetail.as_view()),
    path("api/v1/debits", wallets.Debits.as_view()),
    path("api/v1/grants", wallets.Grants.as_view()),
    path("api/v1/orders", orders.OrderList.as_view()),
    path("api/v1/orders/<str:order>", orders.OrderDetail.as_view()),
    path("api/v1/orders/<str:order>/refund", orders.OrderRefund.as_view()),
    path("healthz", health.Healthz.as_view()),
    path("readyz", health.Readyz.as_view()),
    path("metrics", health.Metrics.as_view()),
]
