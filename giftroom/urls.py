from django.conf import settings
from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView, TemplateView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("giftroom.api.urls")),
    path("api/schema", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs", SpectacularSwaggerView.as_view(url_name="schema")),
    path("overlay/<str:room>", TemplateView.as_view(template_name="playback/overlay.html")),
    path("admin/", admin.site.urls),
    path("", RedirectView.as_view(url="/demo" if settings.DEMO else "/api/docs")),
]
if settings.DEMO:
    urlpatterns.append(path("", include("giftroom.demo.urls")))
