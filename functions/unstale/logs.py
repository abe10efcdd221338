"""Structured log lines: JSON off a terminal, plain on one. Each carries the context of its event."""

import logging
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

import orjson

_logger = logging.getLogger("unstale")
_logger.addHandler(logging.NullHandler())
_context: ContextVar[Mapping[str, object]] = ContextVar("log_context", default=MappingProxyType({}))


def log(level: int, message: str, **fields: object) -> None:
    _logger.log(level, message, extra={"fields": {**_context.get(), **fields}})


def log_bug(error: BaseException, **fields: object) -> None:
    """Says where it happened, without the exception's text, which may quote a Secret."""
    frames = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    log(logging.ERROR, "internal error", error=type(error).__name__, frames=frames, **fields)


@contextmanager
def log_context(**fields: object) -> Iterator[None]:
    token = _context.set({**_context.get(), **fields})
    try:
        yield
    finally:
        _context.reset(token)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        fields = getattr(record, "fields", {})
        if self._as_json:
            level = record.levelname.lower()
            line = {"time": moment, "level": level, "message": record.getMessage(), **fields}
            return orjson.dumps(line, default=str).decode()
        details = "".join(f" {name}={value}" for name, value in fields.items())
        return f"{moment.astimezone():%H:%M:%S} {record.levelname:<7} {record.getMessage()}{details}"


def configure_logging(level: str = "info", style: str = "auto") -> None:
    """`style` is json, text, or auto to choose by whether standard error is a terminal."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(style == "json" or (style == "auto" and not sys.stderr.isatty())))
    # Libraries stay at warnings: at debug level they log requests and credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    _logger.setLevel(level.upper())
