import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from clicktide.cli.options import App, Broker, Config, Json, Set

STALE_AFTER = 15  # seconds; a running app reports every second


def status(
    broker: Broker = None,
    app: App = None,
    json: Json = False,
    config: Config = None,
    set: Set = None,
) -> None:
    """Show an app's counts, lag, segments and alerts, whether or not a worker is running."""
    from clicktide.kafka.cluster import with_cluster
    from clicktide.kafka.status import read_status
    from clicktide.outputs.messages import echo_result
    from clicktide.settings import load_settings

    settings = load_settings(config, set, {"broker": broker, "app": app})
    report = with_cluster(settings, read_status)
    echo_result(report, _lines(report), json)


def _lines(report: dict[str, Any]) -> Iterator[str]:
    from clicktide.outputs.messages import count_lines

    if report["published_at"] is None:
        yield f"{report['app']}: no worker has reported yet"
    elif (age := time.time() - report["published_at"] / 1000) > STALE_AFTER:
        yield f"{report['app']}: no report for {age:,.0f} s; is a worker running?"
    else:
        yield f"{report['app']}: last report {max(age, 0):.0f} s ago"
    if (report["as_of"] or 0) > 0:
        yield f"Newest event: {datetime.fromtimestamp(report['as_of'] / 1000, UTC):%F %T} UTC"
    yield ""
    yield from count_lines({**report["counts"], "lag": report["lag"]})
    if report["segments"]:
        yield ""
    for segment in report["segments"]:
        yield f"{segment['share']:>4.0%}  {segment['name']}: {segment['description']}"
    if report["alerts"]:
        yield ""
    for alert in report["alerts"]:
        yield f"Alert: {alert['message']}"
