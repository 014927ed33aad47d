"""Keeps the open streams in step with the devices that are there and wanted."""

import time
from collections.abc import Sequence

from voxsieve.clients.microphone.devices import Device
from voxsieve.clients.microphone.pipeline import Pipeline, Settings
from voxsieve.clients.microphone.playout import Playout
from voxsieve.clients.microphone.portaudio import InputPort, OutputPort, Port
from voxsieve.clients.microphone.routing import Route
from voxsieve.clients.microphone.status import Status
from voxsieve.clients.microphone.system import SoundSystem
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.spec import MAX_SAMPLE_RATE

TICK_SECONDS = 0.25
RETRY_SECONDS = 0.5
LINGER_SECONDS = 1.0  # Programs close and reopen their microphone as a call starts.
STUCK_SECONDS = 4.0  # A Bluetooth headset can take three to switch its microphone on.
SILENT_SECONDS = 3.0


class Switchboard:
    """One thread calls `tend` again and again. Any may call `status`."""

    def __init__(
        self,
        system: SoundSystem,
        route: Route,
        settings: Settings,
        virtual: bool,
        sample_rate: int | None,
    ) -> None:
        self._system, self._route, self._settings = system, route, settings
        self._virtual = virtual
        self._sample_rate = sample_rate
        self._input: tuple[InputPort, Pipeline] | None = None
        self._outputs: dict[OutputPort, Playout] = {}  # Replaced and never changed, for `status`.
        self._stillness: dict[Port, tuple[int, float]] = {}  # Blocks seen, and for how long.
        self._state = Status.state
        self._trouble: str | None = None
        self._past_dropouts = 0
        self._tended_at = self._opened_at = -float("inf")
        self._listened_at: float | None = None

    def rate_of(self, device: Device) -> int:
        return self._sample_rate or min(device.sample_rate, MAX_SAMPLE_RATE)

    def tend(self) -> None:
        """Close what is gone, moved or unwanted, and open what is wanted. Raise if that fails."""
        now = time.monotonic()
        # Time in which this process was stopped says nothing against a device.
        elapsed, self._tended_at = min(now - self._tended_at, 2 * TICK_SECONDS), now
        try:
            self._tend(now, elapsed)
        except (InputError, OSError) as error:
            if isinstance(error, ConnectionError) or not (self._outputs or self._is_recording):
                self.close()
            self._trouble = str(error)
            if not self._input:
                self._state = "Waiting."
            raise

    def status(self) -> Status:
        source, outputs = self._input, self._outputs
        dropouts = self._past_dropouts + sum(p.glitches + q.dropouts for p, q in outputs.items())
        if not source:
            return Status(self._state, trouble=self._trouble, dropouts=dropouts)
        port, pipeline = source
        trouble = self._trouble or pipeline.trouble
        if not trouble and pipeline.input_meter.silent_seconds > SILENT_SECONDS:
            trouble = (
                f"{port.device.name} gives only digital silence. Unmute it, or allow this "
                "program to use the microphone in the system's privacy settings."
            )
        playing = max((p.latency_seconds + q.delay_seconds for p, q in outputs.items()), default=0)
        return Status(
            state=self._state,
            is_flowing=True,
            trouble=trouble,
            input_db=pipeline.input_meter.level_db,
            output_db=pipeline.output_meter.level_db,
            speech_probability=pipeline.speech_probability,
            delay_ms=1000 * (port.latency_seconds + pipeline.delay_seconds + playing),
            dropouts=dropouts + port.glitches,
        )

    def close(self) -> None:
        """Outputs go first, and take along whatever a wrong microphone has given them."""
        for output in self._outputs:
            self._close_output(output)
        if self._input:
            (port, pipeline), self._input = self._input, None
            pipeline.close()
            self._release(port)

    @property
    def _is_recording(self) -> bool:
        return bool(self._settings.recorder and self._settings.recorder.is_recording)

    def _tend(self, now: float, elapsed: float) -> None:
        devices = self._system.scan()
        microphone, named = self._route.find_input(devices), self._route.find_output(devices)
        if self._close_failed(microphone, elapsed):
            return self._tend(now, 0)  # With fewer streams open, a scan may see more.
        outputs = [self._system.virtual_output()] if self._virtual else []
        outputs += [named] if named else []
        for port in self._outputs:
            if port.device.key not in {device.key for device in outputs}:
                self._close_output(port)
        # It starts as if listened to, so that a microphone that will not open is told of at once.
        if self._listened_at is None or (self._virtual and self._system.has_listener()):
            self._listened_at = now
        is_listened_to = self._virtual and now - self._listened_at < LINGER_SECONDS
        if microphone and (named or is_listened_to or self._is_recording):
            if not self._open_missing(microphone, outputs, now):
                return None
        else:
            self.close()
        self._describe(microphone, named)
        return None

    def _close_failed(self, microphone: Device | None, elapsed: float) -> bool:
        """Return whether anything was closed."""
        if not self._input:
            return False
        source, pipeline = self._input
        is_swapped = not microphone or microphone.key != source.device.key
        if is_swapped or pipeline.error or self._has_failed(source, elapsed):
            self.close()
            if pipeline.error:
                raise pipeline.error
            return True
        failed = [port for port in self._outputs if self._has_failed(port, elapsed)]
        for port in failed:
            self._close_output(port)
        return bool(failed)

    def _has_failed(self, port: Port, elapsed: float) -> bool:
        blocks, seconds = self._stillness.get(port, (-1, 0.0))
        seconds = seconds + elapsed if blocks == port.blocks else 0.0
        self._stillness[port] = (port.blocks, seconds)
        if seconds > STUCK_SECONDS:
            self.close()
            raise InputError(
                f"{port.device.name} has stopped. Another program may be holding its sound card."
            )
        return not port.is_running or self._system.has_strayed(port)

    def _open_missing(self, microphone: Device, outputs: Sequence[Device], now: float) -> bool:
        """Return False if it is too soon after the last attempt."""
        playing = {port.device.key for port in self._outputs}
        missing = [device for device in outputs if device.key not in playing]
        if self._input and not missing:
            return True
        if now - self._opened_at < RETRY_SECONDS:
            return False
        self._opened_at = now
        source, pipeline = self._input or self._open_input(microphone)
        for device in missing:
            self._open_output(device, source.sample_rate, pipeline)
        return True

    def _open_input(self, device: Device) -> tuple[InputPort, Pipeline]:
        rate = self.rate_of(device)
        pipeline = Pipeline(self._settings, rate, device.channels)
        port = InputPort(device, rate, pipeline.block_samples, pipeline.capture)
        pipeline.may_pass = lambda: port.is_in_place()
        self._input = port, pipeline
        try:
            self._system.open(port)
        except BaseException:
            self.close()
            raise
        return port, pipeline

    def _open_output(self, device: Device, input_rate: int, pipeline: Pipeline) -> None:
        rate = self.rate_of(device)
        playout = Playout(input_rate, rate, self._settings.longest_cushion_seconds)
        block_samples = round(self._settings.block_ms / 1000 * rate)
        port = OutputPort(device, rate, block_samples, lambda n: playout.read(n, time.monotonic()))
        try:
            self._system.open(port)
        except BaseException:
            self._release(port)
            raise
        self._outputs = self._outputs | {port: playout}
        pipeline.playouts = tuple(self._outputs.values())

    def _close_output(self, port: OutputPort) -> None:
        playout = self._outputs[port]
        self._outputs = {other: its for other, its in self._outputs.items() if other is not port}
        if self._input:
            self._input[1].playouts = tuple(self._outputs.values())
        self._past_dropouts += playout.dropouts
        self._release(port)

    def _release(self, port: Port) -> None:
        self._system.release(port)
        self._past_dropouts += port.glitches
        self._stillness.pop(port, None)

    def _describe(self, microphone: Device | None, named: Device | None) -> None:
        gone = None if microphone else self._route.input
        gone = gone or (None if named else self._route.output)
        self._trouble = f"{gone.name} is gone. Waiting for it to come back." if gone else None
        virtual = f'the microphone "{self._system.virtual_name()}"' if self._virtual else None
        if microphone and self._input:
            names = [name for name in (virtual, named.name if named else None) if name]
            targets = " and ".join(names) or "the recording"
            self._state = f"Cleaning {microphone.name} into {targets}."
        elif microphone and virtual:
            self._state = f"Ready. {microphone.name} stays off until a program uses {virtual}."
        else:
            self._state = "Waiting."
