"""Decides which devices to use, at the start and as they come and go. It does no I/O."""

from collections.abc import Sequence

from voxsieve.clients.microphone.devices import Device, find_device
from voxsieve.streaming.errors import InputError


class Route:
    """A named device is never swapped. With no input named, the default one is followed.

    Attributes:
        input: The microphone, as it was last seen.
        output: The named output, if any, as it was first seen.
    """

    def __init__(
        self,
        devices: Sequence[Device],
        input: int | str | None,
        output: int | str | None,
        virtual: bool,
    ) -> None:
        self.output = None if output is None else find_device(devices, "output", output)
        self._virtual = virtual or bool(self.output and self.output.is_virtual)
        self._follows_default = input is None
        self.input = self._first(devices) if input is None else find_device(devices, "input", input)
        if self._hears_us(self.input):
            raise InputError(
                f"{self.input.name} carries voxsieve's own output, so it would listen to itself. "
                "Pass a real microphone as --input. See `voxsieve devices`."
            )

    def find_input(self, devices: Sequence[Device]) -> Device | None:
        """The microphone to use now. None if it is gone."""
        found = _same(self.input, devices)
        if self._follows_default:
            microphones = self._microphones(devices)
            default = next((device for device in microphones if device.is_default), None)
            found = default or found or next(iter(microphones), None)
        self.input = found or self.input
        return found

    def find_output(self, devices: Sequence[Device]) -> Device | None:
        """The named output. None if it is gone, or if none was named."""
        return _same(self.output, devices) if self.output else None

    def _first(self, devices: Sequence[Device]) -> Device:
        # A sound card's monitor becomes the default when no microphone is left, and would send a
        # call its own sound. Any other monitor was made the default on purpose.
        inputs = [d for d in self._unnamed(devices) if not (d.monitor_of and d.is_hardware)]
        defaults = [device for device in inputs if device.is_default]
        # A virtual microphone, perhaps left by a crash, takes the default from such a monitor.
        playing = {d.key for d in devices if d.direction == "output" and d.is_default}
        displaced = [device for device in inputs if device.monitor_of in playing]
        if candidates := defaults or self._microphones(devices) or displaced:
            return candidates[0]
        raise InputError(
            "there is no microphone. Plug one in, or name another input with --input. "
            "See `voxsieve devices`."
        )

    def _microphones(self, devices: Sequence[Device]) -> list[Device]:
        microphones = [device for device in self._unnamed(devices) if not device.monitor_of]
        return sorted(microphones, key=lambda device: not device.is_hardware)

    def _unnamed(self, devices: Sequence[Device]) -> list[Device]:
        """The inputs that may be taken without being named."""
        inputs = [device for device in devices if device.direction == "input"]
        return [device for device in inputs if not (device.is_virtual or self._hears_us(device))]

    def _hears_us(self, device: Device) -> bool:
        monitors_output = self.output is not None and device.monitor_of == self.output.key
        return monitors_output or (self._virtual and device.is_virtual)


def _same(known: Device, devices: Sequence[Device]) -> Device | None:
    return next((d for d in devices if (d.direction, d.key) == (known.direction, known.key)), None)
