from django.urls import path, re_path

from giftroom.api import assets, catalogue, health, orders, rooms, wallets

urlpatterns = [
    path("api/v1/rooms/<str:room>/gifts", orders.RoomGifts.as_view()),
    path("api/v1/rooms/<str:room>", rooms.RoomDetail.as_view()),
    path("api/v1/rooms/<str:room>/overlay", rooms.RoomOverlay.as_view()),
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
    re_path(
        r"^assets/(?P<digest>[0-9a-f]{64})\.(?P<extension>[a-z0-9]{3,4})\Z",
        assets.AssetDetail.as_view(),
    ),
    path("healthz", health.Healthz.as_view()),
    path("readyz", health.Readyz.as_view()),
    path("metrics", health.Metrics.as_view()),
]
