"""The server's Prometheus metrics, read from the service at each scrape."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clicktide.serve.context import Service


class ServerMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, backend = self._service, self._service.backend
        ranked = CounterMetricFamily("clicktide_serve_rankings", "Answered", labels=["bucket"])
        for bucket, count in service.ranked.items():
            ranked.add_metric([bucket], count)
        yield ranked
        gauges = {
            "ready": ("Whether there is a model to rank from", backend.learner is not None),
            "connected": ("Whether Kafka answers", backend.connected),
            "stale_seconds": ("How far the model may be behind", backend.stale_seconds),
            "streams": ("Open streams of updates", service.feed.readers),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"clicktide_serve_{name}", meaning, value)
