"""The loopback server: a thread for each connection, and two for background work."""

import errno
import logging
import socket
import socketserver
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from billing.sandbox import commands
from billing.sandbox.hosted import card_form
from billing.sandbox.protocol.wire import Request, Response, read_request
from billing.sandbox.resources import timers
from billing.sandbox.resources.checkout import CHECKOUT_PATH
from billing.sandbox.state.account import Account
from billing.sandbox.state.errors import ApiError, CannotStartError, error_for_status
from billing.sandbox.state.store import Store

HOST = "127.0.0.1"
TICK = 0.2

logger = logging.getLogger(__name__)


class Connection(socketserver.StreamRequestHandler):
    server: "Server"
    disable_nagle_algorithm = True
    timeout = 900

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            # Clients time out and get killed; that is what the sandbox is for.
            with suppress(OSError):
                self._serve()
        finally:
            self.server.connections.discard(self.connection)

    def _serve(self) -> None:
        try:
            while request := read_request(self.rfile):
                response = self.server.respond(request)
                self.connection.sendall(response.encode())
                if response.delivery != "whole" or not request.keep_alive:
                    return
        except ApiError as error:
            self.connection.sendall(Response.of_error(error).encode())


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, port: int, store: Store) -> None:
        super().__init__((HOST, port), Connection)
        self.account = Account(store, f"http://{HOST}:{self.server_address[1]}")
        self.commands = commands.Commands(self.account)
        self.connections: set[socket.socket] = set()
        self.stopping = threading.Event()

    def respond(self, request: Request) -> Response:
        try:
            if request.path.startswith(CHECKOUT_PATH):
                return card_form.respond(self.account, request)
            if request.path.startswith(commands.CONTROL_PATH):
                return commands.respond(self.commands, request)
            return self.commands.api.respond(request)
        except ApiError as error:
            return Response.of_error(error)
        except Exception:
            if not self.stopping.is_set():
                logger.exception("The sandbox failed on %s %s", request.method, request.path)
            return Response.of_error(error_for_status(500))

    def keep_time(self) -> None:
        while not self.stopping.wait(TICK):
            timers.catch_up(self.account)
            self.commands.api.keys.prune()

    def stop(self) -> None:
        self.stopping.set()
        self.account.webhooks.stop()
        self.shutdown()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.commands.api.retire()


@contextmanager
def running(
    state_dir: Path | str,
    *,
    port: int = 0,
    webhook_url: str | None = None,
    webhook_secret: str = "",
) -> Iterator[str]:
    """Serve from background threads for the length of the block, and yield the base URL."""
    with ExitStack() as stack:
        store = stack.enter_context(closing(_open_store(Path(state_dir))))
        server = stack.enter_context(_listen(port, store))
        if webhook_url:
            try:
                server.account.webhooks.set_target(webhook_url, webhook_secret)
            except ApiError as error:
                raise CannotStartError(str(error)) from error
        for work in (
            lambda: server.serve_forever(poll_interval=0.1),
            server.keep_time,
            server.account.webhooks.deliver_until_stopped,
        ):
            thread = threading.Thread(target=work, name="sandbox", daemon=True)
            thread.start()
            stack.callback(thread.join)
        stack.callback(server.stop)
        yield server.account.base_url


def _open_store(folder: Path) -> Store:
    try:
        return Store(folder)
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise CannotStartError(f"another sandbox is using the state in {folder}.") from error
        raise CannotStartError(f"its state in {folder} cannot be opened ({error}).") from error


def _listen(port: int, store: Store) -> Server:
    try:
        return Server(port, store)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"port {port} is already in use. Stop what uses it, or choose another port."
            raise CannotStartError(message) from error
        raise CannotStartError(f"it cannot listen on port {port} ({error}).") from error
