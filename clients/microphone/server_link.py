"""The control connection to PulseAudio, or to PipeWire, which speaks the same protocol."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pulsectl  # type: ignore[import-untyped]

APPEAR_SECONDS = 2.0
EVENTS = ("server", "source", "sink", "source_output", "sink_input")
NOT_LINKED = 0xFFFFFFFF  # PA_INVALID_INDEX, which PipeWire gives while it links a stream.
TAG = "voxsieve.port"  # The property by which we know our streams.


class Listing(NamedTuple):
    """What the server holds, as pulsectl's objects."""

    server: Any
    sources: list[Any]
    sinks: list[Any]
    recorders: list[Any]
    players: list[Any]

    def find(self, name: str) -> Any:
        """The source or sink of this name, or None."""
        return next((device for device in self.sources + self.sinks if device.name == name), None)


def _keep_rate(info: Any, struct: Any) -> None:
    info.sample_rate = struct.sample_spec.rate


# pulsectl's `sample_spec` points into memory that libpulse reuses, so the rate is copied in time.
pulsectl.PulseSourceInfo._init_from_struct = pulsectl.PulseSinkInfo._init_from_struct = _keep_rate


class ServerLink:
    """Connects when it is used. With no server, every call raises ConnectionError.

    Attributes:
        name: Ours among the server's clients. What we load carries it, to show who owns it.
    """

    def __init__(self, prefix: str, events: tuple[str, ...] = EVENTS) -> None:
        self.name = f"{prefix}_{os.urandom(4).hex()}"
        self._events = events
        self._pulse: Any = None
        self._listing: Listing | None = None
        self._changed = False

    def listing(self) -> Listing:
        """Ask the server only if it has reported a change since the last time."""
        if self._listing is None or self._changed:
            with self._connected() as pulse:
                self._changed = False
                self._listing = Listing(
                    pulse.server_info(),
                    pulse.source_list(),
                    pulse.sink_list(),
                    pulse.source_output_list(),
                    pulse.sink_input_list(),
                )
        return self._listing

    def has_news(self) -> bool:
        """Whether a change has been reported since the last call. It does not wait."""
        with self._connected() as pulse:
            # `event_listen` cannot tell when it has read everything, and waits forever for 0 s.
            while pulsectl._pulsectl.pa.mainloop_iterate(pulse._loop, 0, pulse._ret):
                pass
        has_news, self._changed = self._changed, False
        return has_news

    def recorders(self) -> list[Any]:
        with self._connected() as pulse:
            return list(pulse.source_output_list())

    def clients(self) -> list[str]:
        with self._connected() as pulse:
            return [client.name or "" for client in pulse.client_list()]

    def modules(self) -> dict[int, str]:
        """The arguments of each loaded module, by its index."""
        with self._connected() as pulse:
            return {module.index: module.argument or "" for module in pulse.module_list()}

    def load(self, module: str, arguments: str) -> None:
        with self._connected() as pulse:
            self._changed = True
            pulse.module_load(module, arguments)

    def unload(self, first_argument: str) -> None:
        """Unload every module whose arguments start so."""
        for index, arguments in self.modules().items():
            if arguments.partition(" ")[0] == first_argument:
                with self._connected() as pulse:
                    self._changed = True
                    pulse.module_unload(index)

    def await_device(self, name: str) -> None:
        """PipeWire lists a device a little after its module has loaded."""
        deadline = time.monotonic() + APPEAR_SECONDS
        while not self.listing().find(name):
            if (left := deadline - time.monotonic()) <= 0:
                raise OSError(f"the sound server did not make {name}. Is WirePlumber running?")
            self.wait(left)

    def wait(self, seconds: float) -> None:
        """Return when something changes, or after `seconds`."""
        with self._connected() as pulse:
            if not self._changed:
                pulse.event_listen(seconds)

    def close(self) -> None:
        pulse, self._pulse, self._listing = self._pulse, None, None
        if pulse is not None:
            pulse.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if self._pulse is None:
                self._pulse = pulsectl.Pulse(self.name, connect=False)
                self._pulse.connect()  # Given a timeout, pulsectl always waits all of it.
                self._pulse.event_callback_set(self._on_event)
                self._pulse.event_mask_set(*self._events)
            yield self._pulse
        except Exception as error:
            # pulsectl raises errors of several unrelated types when a call is cut off.
            if self._pulse is not None and not self._pulse.connected:
                self.close()
                raise ConnectionError("the sound server does not answer.") from error
            if isinstance(error, pulsectl.PulseError):
                raise OSError(f"the sound server refused a request ({error}).") from error
            raise

    def _on_event(self, event: Any) -> None:
        self._changed = True
        raise pulsectl.PulseLoopStop
