"""One JSON object a line on stderr, from structlog and from the standard library's loggers."""

import re
from typing import Any

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR")

# API keys, webhook secrets and client secrets, which can turn up inside an exception's text.
SECRET = re.compile(r"\b([sr]k_(?:live|test)_|whsec_|[a-z]+_[A-Za-z0-9_]+?_secret_)\w+")
# A request's address can hold an emailed link's token, even a mangled one, or a buyer's details.
PRIVATE = re.compile(
    r"(~|%7[Ee]|/(?:pay|card|skip|gift)/)[\w~%-]{20,}|"
    r"([?&](?:email|name|address[12]|postcode|phone)=)[^&\s\"\\]+"
)

_to_json = structlog.processors.JSONRenderer(default=str)


def render(logger: WrappedLogger, method: str, event: EventDict) -> str:
    line = SECRET.sub(r"\1[redacted]", str(_to_json(logger, method, event)))
    return PRIVATE.sub(r"\1\2[redacted]", line)


def configure(*, level: str) -> dict[str, Any]:
    """Set structlog up, and return the matching value for Django's LOGGING."""
    context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_logger_name,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.stdlib.PositionalArgumentsFormatter(),
            *context,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    formatter = structlog.stdlib.ProcessorFormatter
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "json": {
                "()": formatter,
                "foreign_pre_chain": context,
                "processors": [formatter.remove_processors_meta, render],
            }
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": level},
        "loggers": {
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "ERROR"},  # django-structlog reports each 4xx already
            "django-q": {"level": "WARNING"},
            "psycopg": {"level": "WARNING"},
            # Below this level the SDK writes out whole requests and replies.
            "stripe": {"level": "WARNING"},
            "urllib3": {"level": "ERROR"},
        },
    }
