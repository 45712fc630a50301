"""Logs go to standard error: readable on a terminal, otherwise JSON lines for Cloud Logging."""

import logging.config
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

CONTEXT: list[Processor] = [
    structlog.contextvars.merge_contextvars,
    structlog.stdlib.add_log_level,
    structlog.stdlib.add_logger_name,
]


def _cloud_logging_names(_logger: WrappedLogger, _method: str, entry: EventDict) -> EventDict:
    return {"severity": entry.pop("level").upper(), "message": entry.pop("event"), **entry}


def _formatter() -> logging.Formatter:
    render: list[Processor]
    if sys.stderr.isatty():
        render = [
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            # Rich tracebacks would show local variables, and with them receipts' details.
            structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback),
        ]
    else:
        render = [
            structlog.processors.TimeStamper("iso", key="time"),
            structlog.processors.format_exc_info,
            _cloud_logging_names,
            structlog.processors.JSONRenderer(ensure_ascii=False, default=str),
        ]
    formatter = structlog.stdlib.ProcessorFormatter
    return formatter(
        foreign_pre_chain=CONTEXT, processors=[formatter.remove_processors_meta, *render]
    )


class StandardError(logging.Handler):
    """Looks sys.stderr up for each line, so that a progress bar can keep logs above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")
        except Exception:
            self.handleError(record)


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"structured": {"()": _formatter}},
    "handlers": {"stderr": {"()": StandardError, "formatter": "structured"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "WARNING"},
        "django.server": {"level": "WARNING", "propagate": True},
        "retention": {"level": "INFO"},
    },
}


def configure(config: dict[str, Any]) -> None:
    logging.config.dictConfig(config)
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *CONTEXT,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
