"""An event loop on a thread of its own, so that a socket is served between a caller's calls."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from voxsieve.streaming.errors import InputError

_Result = TypeVar("_Result")


class Closed(InputError):
    def __init__(self) -> None:
        super().__init__("the stream is closed.")


class LoopThread:
    """Any thread may `call` it, and any may `close` it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._lock = threading.Lock()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="voxsieve-client", daemon=True)
        self._thread.start()

    def call(self, work: Callable[..., Coroutine[Any, Any, _Result]], *arguments: Any) -> _Result:
        with self._lock:  # Work that came after the stop would never be answered.
            if self._is_closed:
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
            if not self._is_closed:
                self._is_closed = True
                self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stopping.wait())
