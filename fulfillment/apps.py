from importlib import import_module

from django.apps import AppConfig


class FulfillmentConfig(AppConfig):
    name = "fulfillment"
    verbose_name = "Roastery"

    def ready(self) -> None:
        import_module("fulfillment.receivers")
