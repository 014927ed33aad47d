"""What a computer's sound system has to offer, and which one this computer has."""

import sys
from contextlib import closing, suppress
from typing import Protocol

from voxsieve.clients.microphone.devices import Device
from voxsieve.clients.microphone.direct import DirectDevices
from voxsieve.clients.microphone.portaudio import Port, load_sounddevice


class SoundSystem(Protocol):
    """Use it from one thread. While a sound server is away, calls raise ConnectionError."""

    def scan(self) -> list[Device]:
        """The devices that are known to be there now."""

    def virtual_output(self) -> Device:
        """Where to play for the virtual microphone, which is made if need be."""

    def virtual_name(self) -> str:
        """What other programs call the virtual microphone."""

    def has_listener(self) -> bool:
        """Whether a program may be recording from the virtual microphone."""

    def open(self, port: Port) -> None: ...

    def has_strayed(self, port: Port) -> bool:
        """Whether the system has moved a port to another device."""

    def release(self, port: Port) -> None: ...

    def wait(self, seconds: float) -> None:
        """Pause for about this long, or until something changes."""

    def close(self) -> None: ...


def open_system(with_virtual: bool = False) -> SoundSystem:
    load_sounddevice()
    if sys.platform == "linux":
        with suppress(OSError):  # libpulse is not installed, or no server runs.
            from voxsieve.clients.microphone.sound_server import SoundServer

            return SoundServer(with_virtual)
    return DirectDevices()


def list_devices() -> list[Device]:
    """Every input and output, as `voxsieve devices` shows them."""
    with closing(open_system()) as system:
        return system.scan()
