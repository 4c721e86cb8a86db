from importlib import import_module

from django.apps import AppConfig


class GiftroomConfig(AppConfig):
    name = "giftroom"

    def ready(self) -> None:
        import_module("giftroom.checks")
