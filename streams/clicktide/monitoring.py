"""What operators watch, in the worker and in the server alike: metrics, probes and logs."""

import logging
import sys
import threading
from collections.abc import Callable
from datetime import UTC, datetime

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector
from prometheus_client.exposition import generate_latest

Probe = Callable[[], str | None]
"""Says what is wrong, or None where all is well."""


def new_registry() -> CollectorRegistry:
    """With the process's own CPU and memory in it."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


def add_routes(
    app: web.Application,
    registry: CollectorRegistry,
    *,
    ready: Probe,
    healthy: Probe = lambda: None,
) -> None:
    """/healthz fails only where a restart would help, and /readyz while no work can be done."""

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(registry), headers=headers)

    async def probe(request: web.Request) -> web.Response:
        problem = (ready if request.path == "/readyz" else healthy)()
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    app.add_routes(
        [web.get("/metrics", metrics), web.get("/healthz", probe), web.get("/readyz", probe)]
    )


_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """One object a line. What a call passes as `extra` becomes fields of its own."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _USUAL_FIELDS},
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line, enc_hook=str).decode()


def configure_logging(log_format: str) -> None:
    """To standard error. "auto" is text on a terminal, and JSON elsewhere."""
    handler = logging.StreamHandler()
    is_text = sys.stderr.isatty() if log_format == "auto" else log_format == "text"
    handler.setFormatter(
        logging.Formatter("%(asctime)s %(levelname)s %(message)s") if is_text else JsonFormatter()
    )
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    threading.excepthook = lambda ended: logging.error("a thread failed", exc_info=ended.exc_value)
    logging.getLogger("clicktide").setLevel(logging.INFO)
    logging.getLogger("clicktide.kafka.transport").setLevel(logging.ERROR)  # Faust logs there
    # It logs every retry. What it cannot put right reaches its caller as an error.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
