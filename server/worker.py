"""One serving process: uvicorn, with voxsieve's WebSockets and its drain."""

import asyncio
import gc
import logging
import multiprocessing
import signal
import socket
from collections.abc import MutableSequence
from contextlib import closing
from functools import partial
from time import perf_counter
from types import FrameType
from typing import cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from voxsieve.server.connection import Connection
from voxsieve.server.process import allow_many_sockets, stop_signals
from voxsieve.server.service import Service
from voxsieve.server.settings import Settings
from voxsieve.server.web import LINGER_SECONDS, create_app
from voxsieve.streaming.errors import InputError

SPARE_FILES = 100  # For uploads, probes, and clients that are being turned away.
GC_THRESHOLD = 10_000  # Above what one turn holds, or every turn would set off a collection.

log = logging.getLogger("voxsieve.server")


def run_worker(
    settings: Settings, listener: socket.socket, loads: MutableSequence[float], index: int
) -> None:
    """Warm up, and only then listen. Return once a signal has come and the drain is over."""
    service = Service(settings, loads, index)
    if (files := allow_many_sockets()) < service.admission.worker_limit + SPARE_FILES:
        raise InputError(
            f"a worker may open only {files} files, too few for its "
            f"{service.admission.worker_limit:.0f} streams. Raise `ulimit -n`, or lower "
            "--max-streams."
        )
    server = DrainingServer(service)
    for number in stop_signals():
        signal.signal(number, server.handle_exit)
    gc.freeze()  # A full collection of the compiler's objects would stall every stream.
    gc.set_threshold(GC_THRESHOLD)
    server.run([listener])


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)


class DrainingServer(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            http="h11",  # httptools drops the body of a request that offers HTTP/2, as Java's do.
            ws=partial(Connection, service),  # type: ignore[arg-type]
            workers=1,  # Or uvicorn would parse WEB_CONCURRENCY, which hosting platforms set.
            lifespan="off",
            log_config=None,
            access_log=False,  # It shows query strings, where a careless client puts its token.
            server_header=False,
            timeout_graceful_shutdown=2 * LINGER_SECONDS,
        )
        super().__init__(config)
        self._service = service
        self._waiting_since: dict[object, float] = {}

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        with closing(self._service.uploads):
            super().run(sockets)

    async def main_loop(self) -> None:
        settings = self._service.settings
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        room = self._service.admission.worker_limit
        log.info("ready on http://%s:%d, with room for %d streams", host, settings.port, room)
        # In one group, so that a fault in the service ends the process and cannot leave it deaf.
        async with asyncio.TaskGroup() as tasks:
            serving = tasks.create_task(self._service.run())
            await super().main_loop()
            log.info("draining for up to %g s", settings.drain_seconds)
            await self._service.drain(is_hurried=lambda: self.force_exit)
            serving.cancel()

    async def on_tick(self, counter: int) -> bool:
        self._drop_silent_sockets()
        supervisor = multiprocessing.parent_process()
        return await super().on_tick(counter) or bool(supervisor and not supervisor.is_alive())

    def _drop_silent_sockets(self) -> None:
        """uvicorn waits for ever for a request that never comes, or only half comes."""
        now, before, self._waiting_since = perf_counter(), self._waiting_since, {}
        for http in cast(set[H11Protocol], self.server_state.connections.copy()):
            if not http.cycle or http.cycle.response_complete:
                wait = http, http.cycle  # Each request starts a new one.
                self._waiting_since[wait] = before.get(wait, now)
                if now - self._waiting_since[wait] > self._service.settings.idle_seconds:
                    http.transport.abort()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """As uvicorn's, but the signal is not raised again, so a clean stop exits with 0."""
        self.force_exit |= self.should_exit and sig == signal.SIGINT
        self.should_exit = True
