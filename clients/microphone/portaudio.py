"""Opens PortAudio streams, and explains why one will not open."""

import atexit
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxsieve.clients.microphone.devices import Device
from voxsieve.clients.terminal import printable
from voxsieve.streaming.errors import InputError

Floats = NDArray[np.float32]  # The engine's own would load numba, only to list devices.

# From portaudio.h. sounddevice does not name them.
INVALID_SAMPLE_RATE, DEVICE_UNAVAILABLE = -9997, -9985


def load_sounddevice() -> Any:
    """Import sounddevice, whose Linux wheel comes without PortAudio."""
    try:
        import sounddevice
    except OSError as error:
        raise InputError(
            "PortAudio is not installed. Install libportaudio2 (Debian, Ubuntu) or portaudio "
            "(Fedora, Arch)."
        ) from error
    except Exception as error:  # The import starts PortAudio, and defines the class of its errors.
        if type(error).__name__ != "PortAudioError":
            raise
        raise _cannot_start(error) from error
    return sounddevice


def list_afresh() -> list[dict[str, Any]]:
    """PortAudio lists devices only as it starts, and starting it again closes every stream."""
    sounddevice = load_sounddevice()
    try:
        if sounddevice._initialized:  # Not after a start that failed.
            sounddevice._terminate()
        sounddevice._initialize()
        return list(sounddevice.query_devices())
    except sounddevice.PortAudioError as error:
        raise _cannot_start(error) from error


def _cannot_start(error: Exception) -> InputError:
    return InputError(
        f"PortAudio does not start ({printable(str(error))}). Check that the sound system runs."
    )


def abandon_streams() -> None:
    """Let the process end without closing them, which would wait for a frozen driver forever."""
    atexit.unregister(load_sounddevice()._exit_handler)


class Port:
    """One direction of one device. Its callback only hands blocks on.

    A duplex stream would need one clock, and on ALSA's `pulse` it ends at its first underrun.

    Attributes:
        blocks: How many have passed, which shows that the device is alive.
        glitches: How often the device itself has run over or dry.
    """

    def __init__(self, device: Device, sample_rate: int, block_samples: int) -> None:
        self.device = device
        self.sample_rate = sample_rate
        self.blocks = self.glitches = 0
        self.latency_seconds = 0.0
        self.block_samples = block_samples
        self._stream: Any = None

    @property
    def is_running(self) -> bool:
        return self._stream is not None and bool(self._stream.active)

    def check(self, index: int) -> None:
        """Raise if PortAudio's device of this index refuses our format.

        Opening alone may not tell. On ALSA, PortAudio passes that error through a static variable,
        which the thread of any running stream resets, and the device then plays at a wrong rate.
        """
        sounddevice = load_sounddevice()
        check = getattr(sounddevice, f"check_{self.device.direction}_settings")
        try:
            check(index, self.device.channels, "float32", samplerate=self.sample_rate)
        except sounddevice.PortAudioError as error:
            raise InputError(explain(error, self.device, self.sample_rate)) from error

    def open(self, index: int) -> None:
        """Start PortAudio's device of this index, which is our device or leads to it."""
        sounddevice = load_sounddevice()
        is_input = self.device.direction == "input"
        kind = sounddevice.RawInputStream if is_input else sounddevice.RawOutputStream
        try:
            self._stream = kind(
                samplerate=self.sample_rate,
                blocksize=self.block_samples,
                device=index,
                channels=self.device.channels,
                dtype="float32",
                latency="low",
                callback=self._on_block,
            )
            self.latency_seconds = self._stream.latency
            self._stream.start()
        except sounddevice.PortAudioError as error:
            self.close()
            raise InputError(explain(error, self.device, self.sample_rate)) from error

    def close(self) -> None:
        """Stop at once, and drop what the device has not played."""
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()

    def _on_block(self, buffer: Any, count: int, times: Any, status: Any) -> None:
        self.blocks += 1
        self.glitches += bool(status)
        self._exchange(np.frombuffer(buffer, np.float32).reshape(count, -1))

    def _exchange(self, block: Floats) -> None:
        raise NotImplementedError


class InputPort(Port):
    """Gives each `(samples, channels)` block to `capture`.

    Attributes:
        is_in_place: Whether the blocks so far have all come from `device`. One thread may ask.
    """

    def __init__(
        self,
        device: Device,
        sample_rate: int,
        block_samples: int,
        capture: Callable[[Floats], None],
    ) -> None:
        super().__init__(device, sample_rate, block_samples)
        self._capture = capture
        self.is_in_place: Callable[[], bool] = lambda: True

    def _exchange(self, block: Floats) -> None:
        self._capture(block.copy())


class OutputPort(Port):
    """Plays what `fetch(count)` returns on the front pair of channels."""

    def __init__(
        self, device: Device, sample_rate: int, block_samples: int, fetch: Callable[[int], Floats]
    ) -> None:
        super().__init__(device, sample_rate, block_samples)
        self._fetch = fetch

    def _exchange(self, block: Floats) -> None:
        block[:, :2] = self._fetch(len(block))[:, None]
        if self.device.channels > 2:
            block[:, 2:] = 0


def explain(error: Exception, device: Device, sample_rate: int) -> str:
    """Word a `PortAudioError`, whose arguments are its text and then its code."""
    code = error.args[1] if len(error.args) > 1 else None
    if code == INVALID_SAMPLE_RATE:
        remedy = "Try --sample-rate 48000 or 44100."
        if sample_rate != device.sample_rate:
            remedy = f"Leave out --sample-rate to use its own {device.sample_rate} Hz."
        return f"{device.name} refuses a rate of {sample_rate} Hz. {remedy}"
    if code == DEVICE_UNAVAILABLE:
        return (
            f"{device.name} is busy. Close the program that holds it, or choose another "
            f"with --{device.direction}."
        )
    return (
        f"cannot open {device.name} ({printable(str(error))}). Check that it is plugged in and "
        f"that no program holds it, or choose another with --{device.direction}."
    )
