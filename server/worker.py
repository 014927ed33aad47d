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
from types import FrameType

import uvicorn

from voxsieve.server.connection import Connection
from voxsieve.server.service import Service
from voxsieve.server.settings import Settings
from voxsieve.server.web import LINGER_SECONDS, create_app

GC_THRESHOLD = 10_000  # Above what one turn holds, or every turn would set off a collection.

log = logging.getLogger("voxsieve.server")


def run_worker(
    settings: Settings, listener: socket.socket, loads: MutableSequence[float], index: int
) -> None:
    """Warm up, and only then listen. Return once a signal has come and the drain is over."""
    server = DrainingServer(Service(settings, loads, index))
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
            ws=partial(Connection, service),  # type: ignore[arg-type]
            lifespan="off",
            log_config=None,
            access_log=False,  # It shows query strings, where a careless client puts its token.
            server_header=False,
            timeout_graceful_shutdown=2 * LINGER_SECONDS,
        )
        super().__init__(config)
        self._service = service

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
        supervisor = multiprocessing.parent_process()
        return await super().on_tick(counter) or bool(supervisor and not supervisor.is_alive())

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """As uvicorn's, but the signal is not raised again, so a clean stop exits with 0."""
        self.force_exit |= self.should_exit and sig == signal.SIGINT
        self.should_exit = True
