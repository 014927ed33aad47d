"""Describes audio devices, and finds the one that a user means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from voxsieve.clients.terminal import printable
from voxsieve.streaming.errors import InputError

Direction = Literal["input", "output"]

DEFAULT_NAMES = {"default", "pulse"}  # What other programs call the default device.


@dataclass(frozen=True)
class Device:
    """An input or an output.

    Attributes:
        number: Its place in today's list.
        name: What the desktop calls it, safe to print.
        key: What the system calls it, which stays the same when it is plugged in again.
        monitor_of: For an input that hears an output, that output's key.
        is_hardware: Whether a sound card is behind it.
        is_virtual: Whether it is an end of the virtual microphone.
    """

    number: int
    name: str
    key: str
    direction: Direction
    sample_rate: int
    channels: int
    is_default: bool = False
    monitor_of: str | None = None
    is_hardware: bool = True
    is_virtual: bool = False


def find_device(devices: Sequence[Device], direction: Direction, wanted: int | str) -> Device:
    """Find a device by its number, or by its name or a part of it, in any case."""
    candidates = [device for device in devices if device.direction == direction]
    text = str(wanted).strip().casefold()
    partial = [device for device in candidates if text and text in device.name.casefold()]
    numbered = text.isdecimal() and len(text) < 4  # A longer number is a model's, as in C920.
    if numbered:
        matches = [device for device in candidates if device.number == int(text)]
    else:
        matches = (
            [d for d in candidates if text in (d.name.casefold(), d.key.casefold())]
            or [device for device in candidates if device.is_default and text in DEFAULT_NAMES]
            # A headset's name is also part of the name of its output's monitor.
            or [device for device in partial if not device.monitor_of]
            or partial
        )
    if len(matches) == 1:
        return matches[0]
    shown = printable(str(wanted))
    if matches:
        raise InputError(
            f'"{shown}" matches several {direction} devices: {_listed(matches)}. '
            "Give its number, or more of its name."
        )
    if not candidates:
        raise InputError(
            f"there is no {direction} device. Plug one in, and see `voxsieve devices`."
        )
    raise InputError(
        f'no {direction} device matches "{shown}". {direction.title()}s: {_listed(candidates)}. '
        "A sound card that another program holds is not listed. See `voxsieve devices`."
    )


def _listed(devices: Sequence[Device]) -> str:
    return ", ".join(f"{device.number} {device.name}" for device in devices)
