"""An event loop on a thread of its own, so that a socket is served between a caller's calls."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from typing import Any

from voxsieve.streaming.errors import InputError


class Closed(InputError):
    def __init__(self) -> None:
        super().__init__("the stream is closed.")


class LoopThread:
    """Any thread may `call` it, and any may `close` it. It also stops once it is forgotten."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._lock = threading.Lock()
        stopping = asyncio.Event()
        # A stream that nobody closes would answer pings, and so keep its place on the server.
        self._stop = weakref.finalize(self, self._loop.call_soon_threadsafe, stopping.set)
        self._stop.atexit = False
        self._thread = threading.Thread(
            target=_run, args=(self._loop, stopping), name="voxsieve-client", daemon=True
        )
        self._thread.start()

    def call[Result](
        self, work: Callable[..., Coroutine[Any, Any, Result]], *arguments: Any
    ) -> Result:
        with self._lock:  # Work that came after the stop would never be answered.
            if not self._stop.alive:
                raise Closed
            future = asyncio.run_coroutine_threadsafe(work(*arguments), self._loop)
        try:
            return future.result()
        except CancelledError:
            raise Closed from None
        finally:
            future.cancel()  # After Ctrl-C, it is still running.

    def close(self) -> None:
        """Cancel every task, and wait for them to hang up."""
        with self._lock:
            self._stop()
        self._thread.join()


def _run(loop: asyncio.AbstractEventLoop, stopping: asyncio.Event) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(stopping.wait())
