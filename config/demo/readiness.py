"""The demo's /healthz says that it is starting until all of its processes are up."""

from django.http import HttpRequest, HttpResponse

from billing.ops.web.middleware import View
from config.demo.folder import DemoFolder
from config.web import health


def answer_while_starting(get_response: View) -> View:
    ready = DemoFolder.locate().ready

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz" and not ready.exists():
            return health.answer("starting", status=503)
        return get_response(request)

    return middleware
