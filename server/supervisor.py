"""Runs several workers on one port, and replaces one that is killed."""

import logging
import multiprocessing
import os
import signal
import tempfile
from collections.abc import MutableSequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import cast

from prometheus_client.multiprocess import mark_process_dead

from voxsieve.server.listener import bind
from voxsieve.server.metrics import SHARED_FOLDER_VARIABLE
from voxsieve.server.process import stop_signals
from voxsieve.server.settings import Settings
from voxsieve.server.spool import remove_abandoned
from voxsieve.server.worker import run_worker, start_logging
from voxsieve.streaming.errors import InputError

log = logging.getLogger("voxsieve.server")


def supervise(settings: Settings) -> int:
    """Return the exit status, once a signal has come or a worker has failed."""
    context = multiprocessing.get_context("spawn")
    loads = cast(MutableSequence[float], context.RawArray("d", settings.workers))
    workers: dict[int, BaseProcess] = {}
    is_stopping = has_failed = False

    def start(index: int) -> None:
        worker = context.Process(target=_work, args=(settings, loads, index))
        worker.start()
        workers[index] = worker

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True

    with tempfile.TemporaryDirectory(prefix="voxsieve-metrics-") as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        for number in stop_signals():
            signal.signal(number, stop)
        for index in range(settings.workers):
            start(index)
        while not (is_stopping or has_failed):
            wait([worker.sentinel for worker in workers.values()], timeout=0.1)
            for index, worker in workers.items():
                if worker.exitcode is None or is_stopping:
                    continue
                log.error("worker %d ended with status %d", worker.pid, worker.exitcode)
                mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
                remove_abandoned()
                loads[index] = 0
                if worker.exitcode > 0:  # Its own error, which a new one would meet again.
                    has_failed = True
                else:
                    start(index)
        for worker in workers.values():
            worker.terminate()
        for worker in workers.values():
            worker.join()
        remove_abandoned()
    return int(has_failed)


def _work(settings: Settings, loads: MutableSequence[float], index: int) -> None:
    start_logging()
    try:
        run_worker(settings, bind(settings.host, settings.port, shared=True), loads, index)
    except KeyboardInterrupt:  # During the warm-up.
        return
    except InputError as error:
        raise SystemExit(f"error: {error}") from None
