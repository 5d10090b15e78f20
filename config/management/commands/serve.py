import logging
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.management.base import BaseCommand, CommandParser
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from config import connection_limits

# A checkout closes an older page, makes a customer and opens a page, each after the rate limit.
CALLS_IN_A_REQUEST = 3


class JsonLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's own messages through our handler."""

    def setup(self, cfg: object) -> None:
        self.loglevel = logging.getLogger().level
        self.error_log.propagate = True


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, bind: str) -> None:
        self._bind = bind
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            "worker_class": "gthread",
            "workers": settings.WEB_PROCESSES,
            "threads": settings.WEB_THREADS,
            "preload_app": True,
            "graceful_timeout": CALLS_IN_A_REQUEST * (settings.PROVIDER_TIMEOUT + 10),
            "logger_class": JsonLogger,
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        from config.wsgi import application

        return application


class Command(BaseCommand):
    help = "Serve the shop, the admin, the API and the webhook endpoint."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--bind", default="127.0.0.1:8000", help="HOST:PORT or unix:PATH (default: %(default)s)"
        )

    def handle(self, *args: Any, bind: str, **options: Any) -> None:
        connection_limits.refuse_unless_budgets_fit()
        Server(bind).run()
