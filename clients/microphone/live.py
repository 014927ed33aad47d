"""A live microphone, cleaned in the background."""

import logging
import math
import os
import threading
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from voxsieve.clients.microphone.cleaner import LocalCleaner, rehearse
from voxsieve.clients.microphone.pipeline import Settings
from voxsieve.clients.microphone.portaudio import abandon_streams
from voxsieve.clients.microphone.recorder import Recorder
from voxsieve.clients.microphone.resampler import Resampler
from voxsieve.clients.microphone.routing import Route
from voxsieve.clients.microphone.status import Status
from voxsieve.clients.microphone.switchboard import TICK_SECONDS, Switchboard
from voxsieve.clients.microphone.system import SoundSystem, open_system
from voxsieve.clients.microphone.watchdog import Watchdog
from voxsieve.clients.terminal import printable
from voxsieve.models.bundled import load
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.shaping import floor_for
from voxsieve.streaming.spec import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE

SHORTEST_BLOCK_MS, LONGEST_BLOCK_MS = 5, 100
LOCAL_CUSHION_SECONDS, REMOTE_CUSHION_SECONDS = 0.08, 0.25
SERVER_TIMEOUT_SECONDS = 3
STOP_SECONDS = 5.0  # A frozen driver or sound server must not keep a program from ending.

log = logging.getLogger("voxsieve.microphone")


class Microphone:
    """Cleans a microphone from `start` to `stop`, or inside `with`. It runs once.

    Args:
        input: A device's number, or a part of its name. None follows the default microphone.
        output: Where to play, likewise.
        virtual: Whether to provide the virtual microphone. None does if there is no `output`.
        model: A bundled name, a path or a loaded model. With `server`, a name that it serves.
        max_reduction_db: The most that any sound is turned down. None is the model's own limit.
        server: The URL of a voxsieve server that does the cleaning.
        record: A new file to save the speech in.
        sample_rate: What to ask of the devices. None takes each one's own.
        block_ms: How much audio is handled at a time. More costs delay and saves CPU.
    """

    def __init__(
        self,
        input: int | str | None = None,
        output: int | str | None = None,
        *,
        virtual: bool | None = None,
        model: Model | str | os.PathLike[str] | None = None,
        max_reduction_db: float | None = None,
        server: str | None = None,
        record: str | os.PathLike[str] | None = None,
        sample_rate: int | None = None,
        block_ms: float = 10,
    ) -> None:
        if not SHORTEST_BLOCK_MS <= block_ms <= LONGEST_BLOCK_MS:
            raise InputError(
                f"a block must last {SHORTEST_BLOCK_MS} to {LONGEST_BLOCK_MS} ms, not {block_ms:g}."
            )
        if sample_rate is not None and not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
            raise InputError(
                f"the sample rate must be from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz, "
                f"not {sample_rate}."
            )
        self._virtual = output is None if virtual is None else virtual
        if not self._virtual and output is None and record is None:
            raise InputError("the speech has nowhere to go. Give output, virtual or record.")
        self._input, self._output = input, output
        self._record, self._sample_rate = record, sample_rate
        self._model: Model | None = None
        name = "in use" if isinstance(model, Model) else printable(str(model or "default"))
        if server is None:
            self._model = model if isinstance(model, Model) else load(model or "default")
            self._settings = Settings(
                partial(LocalCleaner, self._model), name, block_ms, LOCAL_CUSHION_SECONDS
            )
        else:
            self._settings = _remote_settings(server, model, name, block_ms)
        self.max_reduction_db = max_reduction_db
        self._switchboard: Switchboard | None = None
        self._started: Future[None] = Future()
        self._ended: Future[None] = Future()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="voxsieve-devices", daemon=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def max_reduction_db(self) -> float | None:
        """The strength. It glides when set. None stands for a server's own, which it keeps."""
        return self._settings.max_reduction_db

    @max_reduction_db.setter
    def max_reduction_db(self, decibels: float | None) -> None:
        if decibels is not None:
            floor_for(decibels)
        elif self._model:
            decibels = self._model.spec.max_reduction_db
        self._settings.max_reduction_db = decibels

    @property
    def bypass(self) -> bool:
        """Whether the input passes as it is, with the same delay. It glides when set."""
        return self._settings.bypass

    @bypass.setter
    def bypass(self, on: bool) -> None:
        self._settings.bypass = on

    @property
    def status(self) -> Status:
        return self._switchboard.status() if self._switchboard else Status()

    def start(self) -> None:
        """Return once the devices are open. Raise InputError or OSError if they will not."""
        if self._thread.ident is not None:
            raise InputError("a Microphone runs once. Make another.")
        self._thread.start()
        try:
            while not wait([self._started], TICK_SECONDS).done:  # Windows needs this for Ctrl-C.
                pass
        except KeyboardInterrupt:
            self.stop()
            raise
        self._started.result()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether it has stopped within `seconds`. Raise what has stopped it, if a fault."""
        if has_ended := bool(wait([self._ended], seconds).done):
            self._ended.result()
        return has_ended

    def stop(self) -> None:
        """Close the devices, remove the virtual microphone and finish the recording."""
        self._stopping.set()
        if self._thread.ident is not None and not self.wait(STOP_SECONDS):
            raise self._abandon()

    def _abandon(self) -> Exception:
        """Give up on the devices and save the recording. Return what to tell the user."""
        self._stopping.set()
        abandon_streams()
        try:
            if self._settings.recorder:
                self._settings.recorder.close()
        except (InputError, OSError) as error:
            return error
        return OSError("the sound system does not answer, so its devices were left as they are.")

    def _end(self, error: BaseException | None = None) -> None:
        with suppress(InvalidStateError):  # A thread that was given up on may yet come back.
            if error:
                (self._ended if self._started.done() else self._started).set_exception(error)
            if not self._ended.done():
                self._ended.set_result(None)

    def _run(self) -> None:
        try:
            with ExitStack() as stack:
                system = stack.enter_context(closing(open_system(self._virtual)))
                self._switchboard = self._connect(system, stack)
                with closing(Watchdog(lambda: self._end(self._abandon()))) as watchdog:
                    self._switchboard.tend()
                    self._started.set_result(None)
                    self._supervise(system, self._switchboard, watchdog)
        except BaseException as error:
            self._end(error)
        else:
            self._end()

    def _connect(self, system: SoundSystem, stack: ExitStack) -> Switchboard:
        route = Route(system.scan(), self._input, self._output, self._virtual)
        switchboard = Switchboard(system, route, self._settings, self._virtual, self._sample_rate)
        rate = switchboard.rate_of(route.input)
        if self._record is not None:
            recorder = Recorder(Path(self._record), rate)
            self._settings.recorder = stack.enter_context(closing(recorder))
        if self._model:
            rehearse(self._model, self._settings.model_name, rate, self._settings.block_ms)
        Resampler(rate, rate).process(np.zeros(1, np.float32))  # Compiles it.
        return stack.enter_context(closing(switchboard))

    def _supervise(self, system: SoundSystem, switchboard: Switchboard, watchdog: Watchdog) -> None:
        told = Status()
        while not self._stopping.is_set():
            watchdog.feed()
            status = switchboard.status()
            if status.trouble and status.trouble != told.trouble:
                log.warning("%s", status.trouble)
            is_news = status.state != told.state or told.trouble
            if is_news and not status.trouble:
                log.info("%s", status.state)
            told = status
            system.wait(TICK_SECONDS)
            with suppress(InputError, OSError):  # It is in the status, and may pass.
                switchboard.tend()


def _remote_settings(server: str, model: object, name: str, block_ms: float) -> Settings:
    from voxsieve.clients.microphone.remote import RemoteCleaner
    from voxsieve.clients.remote.blocking import Client

    if not (model is None or isinstance(model, str)):
        raise InputError("with a server, the model is the name of one that it serves.")
    client = Client(
        server, model=model, retry_seconds=math.inf, timeout_seconds=SERVER_TIMEOUT_SECONDS
    )
    return Settings(partial(RemoteCleaner, client), name, block_ms, REMOTE_CUSHION_SECONDS)
