from django.apps import AppConfig


class OpsConfig(AppConfig):
    name = "billing.ops"
    label = "ops"
    verbose_name = "Shop"
