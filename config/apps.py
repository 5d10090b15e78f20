"""What has to happen once, after every app is loaded."""

import os
from importlib import import_module
from importlib.util import find_spec

from django.apps import AppConfig
from django.conf import settings
from django.core.checks.registry import registry

from config.db import connections
from config.env import mail_settings
from config.env.environment import refuse_to_start


class WiringConfig(AppConfig):
    name = "config"

    def ready(self) -> None:
        os.register_at_fork(after_in_child=connections.forget_inherited)
        if problem := mail_settings.provider_problem(settings.EMAIL_BACKEND):
            refuse_to_start(problem)
        # Autodiscovery would add dj-stripe's pages, which are slow to import and show API keys.
        for app in settings.SHOP_APPS:
            if find_spec(f"{app}.admin"):
                import_module(f"{app}.admin")
        # These query the database before every command, about a webhook view that we don't use.
        from djstripe import checks

        registry.registered_checks -= {
            checks.check_webhook_validation,
            checks.check_webhook_endpoint_has_secret,
        }
