"""The Prometheus metrics of one worker, and their sum over all workers."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from voxsieve.server.refusals import Cause

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5, 2)
_STREAMS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    """Labels are served names and causes, never a client's own text."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.streams = self._gauge("streams", "Open streams.", "model")
        self.load = self._gauge("load", "Admitted load, in streams of the default model.")
        self.capacity = self._gauge("capacity", "The load at which newcomers are refused.")
        self.queued_bytes = self._gauge("queued_bytes", "Input and output that wait in memory.")
        self.admitted = self._counter("streams_admitted", "Streams that were let in.", "model")
        self.uploads = self._counter("uploads", "Uploads that were cleaned.", "model")
        self.audio_seconds = self._counter("audio_seconds", "Audio that was cleaned.", "model")
        self.refusals = self._counter("refusals", "Streams and requests turned away.", "cause")
        self.errors = self._counter("errors", "Admitted streams and uploads that failed.", "cause")
        self.step_seconds = self._histogram("step_seconds", "The engine's time a batch.", _SECONDS)
        self.batch_size = self._histogram("batch_size", "Streams in a batch.", _STREAMS)
        self.queue_delay = self._histogram(
            "queue_delay_seconds", "The longest wait of a live stream in each batch.", _SECONDS
        )
        for cause in Cause:  # A series that starts at zero shows its first increase.
            self.refusals.labels(cause.label)
            self.errors.labels(cause.label)

    def render(self) -> bytes:
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        every_worker = CollectorRegistry()
        MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(
            name, meaning, labels, "voxsieve", registry=self._registry, multiprocess_mode="livesum"
        )

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, "voxsieve", registry=self._registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(
            name, meaning, ["model"], "voxsieve", registry=self._registry, buckets=buckets
        )
