"""What the streams and requests of one worker share, and its orderly end."""

import asyncio
from collections.abc import Callable, MutableSequence
from time import perf_counter
from typing import Protocol

from voxsieve.server.access import Access
from voxsieve.server.admission import Admission
from voxsieve.server.batching import Batcher
from voxsieve.server.catalog import name_models, prepare
from voxsieve.server.metrics import Metrics
from voxsieve.server.protocol import check_choice
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.settings import MIB, Settings
from voxsieve.server.uploads import Uploads

SWEEP_SECONDS = 0.25
LAST_SECONDS = 25  # After the drain, for clients to read their last audio.


class Client(Protocol):
    """A connection as the service sees it."""

    @property
    def queued_bytes(self) -> int: ...

    def check(self, now: float) -> None: ...

    def restart(self) -> None: ...

    def drop(self, refusal: Refusal) -> None: ...


class Service:
    def __init__(self, settings: Settings, loads: MutableSequence[float], index: int) -> None:
        """Load and warm up the models. See `Admission` for `loads` and `index`."""
        self.settings = settings
        self.access = Access(settings)
        self.metrics = Metrics()
        self.uploads = Uploads(settings)
        self.connections: set[Client] = set()
        self.is_draining = False
        models = [prepare(*named) for named in name_models(settings.model).items()]
        self.batchers = {served.name: Batcher(served, self.metrics) for served in models}
        yardstick = next((served for served in models if served.source == "default"), None)
        self.admission = Admission(
            yardstick or prepare("default", "default"), settings.max_streams, loads, index
        )
        self.metrics.capacity.set(self.admission.worker_limit)
        for name in self.batchers:
            self.metrics.streams.labels(name)

    def batcher_for(self, name: str | None) -> Batcher:
        if name is None:
            return next(iter(self.batchers.values()))
        check_choice("model", name, self.batchers)
        return self.batchers[name]

    def check_open(self) -> None:
        if self.is_draining:
            raise Refusal(Cause.DRAINING, "the server is shutting down. Try again shortly.")

    def admit(self, batcher: Batcher, sample_rate: int) -> float:
        """Take a place for a stream, and return the weight to `release`."""
        self.check_open()
        weight = self.admission.weigh(batcher.served, sample_rate)
        self.admission.enter(weight)
        self.metrics.admitted.labels(batcher.served.name).inc()
        self._count(batcher, 1, weight)
        return weight

    def release(self, batcher: Batcher, weight: float) -> None:
        self.admission.leave(weight)
        self._count(batcher, -1, -weight)

    async def run(self) -> None:
        """Serve the streams until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for batcher in self.batchers.values():
                tasks.create_task(batcher.run())
            while True:
                await asyncio.sleep(SWEEP_SECONDS)
                self._sweep()

    async def drain(self, is_hurried: Callable[[], bool]) -> None:
        """Let calls and uploads carry on for a while, then end the ones that are left."""

        async def wait(seconds: float) -> None:
            deadline = perf_counter() + seconds
            while self.connections or self.uploads.held:
                if perf_counter() > deadline or is_hurried():
                    return
                await asyncio.sleep(0.02)

        self.is_draining = True
        await wait(self.settings.drain_seconds)
        self.uploads.cut_off()
        for connection in list(self.connections):
            connection.restart()
        await wait(LAST_SECONDS)
        for connection in list(self.connections):
            connection.drop(Refusal(Cause.RESTARTING, "the server could wait no longer."))

    def _count(self, batcher: Batcher, streams: int, weight: float) -> None:
        batcher.open_streams += streams
        self.metrics.streams.labels(batcher.served.name).inc(streams)
        self.metrics.load.inc(weight)

    def _sweep(self) -> None:
        now = perf_counter()
        for connection in list(self.connections):
            connection.check(now)
        queued = {connection: connection.queued_bytes for connection in self.connections}
        total = sum(queued.values())
        self.metrics.queued_bytes.set(total)
        while total > self.settings.max_queued_mib * MIB:
            largest = max(queued, key=queued.__getitem__)
            total -= queued.pop(largest)
            largest.drop(
                Refusal(Cause.FULL, "too much is queued, and most of all for this stream.")
            )
