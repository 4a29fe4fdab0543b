"""The gateway's log. It never holds note text, so an exception is logged without its own words."""

import json
import logging
import secrets
import traceback
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from types import TracebackType

from opentelemetry.trace import format_span_id, format_trace_id, get_current_span

from gateway.telemetry.calls import callers_trace

_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"
REPEAT_SECONDS = 300
SELDOM_SECONDS = 10


@dataclass(slots=True)
class _Request:
    traceparent: str | None
    # Made only if a line is logged and there is no trace to join.
    trace_id: str | None = None


_REQUEST: ContextVar[_Request | None] = ContextVar("request", default=None)


def about_request(traceparent: str | None) -> None:
    """What this task logs from now on belongs to one request, with or without tracing."""
    _REQUEST.set(_Request(traceparent))


def _trace() -> dict[str, str]:
    request, span = _REQUEST.get(), get_current_span().get_span_context()
    if not span.is_valid and request:
        span = get_current_span(callers_trace(request.traceparent)).get_span_context()
    if span.is_valid:
        return {"trace_id": format_trace_id(span.trace_id), "span_id": format_span_id(span.span_id)}
    if request is None:
        return {}
    request.trace_id = request.trace_id or secrets.token_hex(16)
    return {"trace_id": request.trace_id}


class _Formatter(logging.Formatter):
    def formatException(
        self, info: tuple[type[BaseException], BaseException, TracebackType | None] | tuple[None, None, None]
    ) -> str:
        lines: list[str] = []
        error = info[1]
        while error is not None and len(lines) < 8:
            state = getattr(error, "sqlstate", None)
            kind = f"{type(error).__module__}.{type(error).__qualname__}" + (
                f" (SQLSTATE {state})" if state else ""
            )
            lines.append("".join(traceback.format_tb(error.__traceback__)) + kind)
            error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
        return "\ncaused by:\n".join(lines)


class _JsonFormatter(_Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_trace(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _ExporterFilter(logging.Filter):
    """OpenTelemetry complains of a dead collector at each try, and quotes headers, which are credentials."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[tuple[str, str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("opentelemetry."):
            return True
        place = (record.name, record.pathname, record.lineno)
        if 0 <= record.created - self._said.get(place, 0) < REPEAT_SECONDS:
            return False
        self._said[place] = record.created
        if record.name == "opentelemetry.util.re":
            record.msg, record.args = "A header in OTEL_EXPORTER_OTLP_*HEADERS is not name=value.", None
        elif isinstance(record.args, tuple):
            record.args = tuple(type(a).__name__ if isinstance(a, Exception) else a for a in record.args)
        return True


class _SeldomFilter(logging.Filter):
    """A line logged with `extra={"seldom": True}` comes with every call while a fault lasts."""

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not getattr(record, "seldom", False):
            return True
        if 0 <= record.created - self._said.get(record.msg, 0) < SELDOM_SECONDS:
            return False
        self._said[record.msg] = record.created
        return True


def configure(level: str, form: str = "text") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if form == "json" else _Formatter(_FORMAT))
    handler.addFilter(_ExporterFilter())
    handler.addFilter(_SeldomFilter())
    # Libraries quote what they handle when they debug, so the level is for our own loggers alone.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for ours in ("gateway", "tenants"):
        logging.getLogger(ours).setLevel(level.upper())
    # The SDK's warnings quote the messages that it rejects.
    logging.getLogger("mcp").setLevel(logging.ERROR)
