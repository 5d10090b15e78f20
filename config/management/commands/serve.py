import logging
import resource
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from config.db import connection_limits
from config.web.buffering import Buffered
from config.web.pacing import PacedWorker

# A signup expires an older checkout, makes a customer and opens a checkout, each in its turn.
CALLS_IN_A_REQUEST = 3
CONNECTIONS = 1000  # for each process
# The proxy must close an idle connection first, or it may send a request down one as we close it.
# Caddy's default is 120 s; nginx's and many load balancers' is 60 s.
KEEP_ALIVE_SECONDS = 130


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
            "worker_class": PacedWorker,
            "workers": settings.WEB_PROCESSES,
            "worker_connections": CONNECTIONS,
            "keepalive": KEEP_ALIVE_SECONDS,
            "sendfile": False,  # it would go round PacedSocket's time-out
            "preload_app": True,
            "graceful_timeout": CALLS_IN_A_REQUEST * (settings.PROVIDER_TIMEOUT + 10),
            "logger_class": JsonLogger,
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Buffered:
        from config.wsgi import application

        return Buffered(application, threads=settings.WEB_THREADS)


def _allow_open_files(count: int) -> None:
    """Raise the limit on open files, since the usual 1,024 is too few for the connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if 0 <= soft < most:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


class Command(BaseCommand):
    help = "Serve the shop, the admin, the API and the webhook endpoint."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--bind", default="127.0.0.1:8000", help="HOST:PORT or unix:PATH (default: %(default)s)"
        )

    def handle(self, *args: Any, bind: str, **options: Any) -> None:
        connection_limits.refuse_unless_budgets_fit()
        _allow_open_files(4 * CONNECTIONS)  # each may have a body and a reply on disk
        Server(bind).run()
