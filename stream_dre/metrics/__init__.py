"""Prometheus metrics of monitors, in the sidecar or in your own process."""

from typing import Any
from wsgiref.simple_server import WSGIServer

from prometheus_client import REGISTRY, CollectorRegistry, start_http_server

from stream_dre.metrics.catalogue import CATALOGUE
from stream_dre.metrics.collector import Collector, Monitors

__all__ = ["CATALOGUE", "CONTENT_TYPE", "Collector", "register", "serve"]

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def register(
    monitors: Monitors, registry: CollectorRegistry = REGISTRY, **options: Any
) -> Collector:
    """Add the monitors to the metrics that a process already serves. Options are `Collector`'s."""
    collector = Collector(monitors, **options)
    registry.register(collector)
    return collector


def serve(
    monitors: Monitors, port: int = 9464, host: str = "127.0.0.1", **options: Any
) -> WSGIServer:
    """Serve the monitors' metrics from a background thread. Port 0 picks a free one."""
    registry = CollectorRegistry()
    register(monitors, registry, **options)
    return start_http_server(port, host, registry)[0]
