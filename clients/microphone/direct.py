"""Devices as PortAudio itself offers them: on macOS, on Windows, and on Linux with bare ALSA."""

import re
import sys
import time

from voxsieve.clients.microphone.devices import Device, Direction
from voxsieve.clients.microphone.portaudio import Port, list_afresh, load_sounddevice
from voxsieve.clients.terminal import printable
from voxsieve.streaming.errors import InputError

LOOPBACK_NAME = re.compile(r"BlackHole|^CABLE(-[A-D])? (Input|Output)")
LOOPBACK_REMEDIES = {
    "darwin": "Install BlackHole (`brew install blackhole-2ch`)",
    "win32": "Install VB-CABLE from vb-audio.com/Cable",
}
CARD_NUMBER = re.compile(r" \(hw:\d+(?=,\d+\)$)")  # It changes when a card is plugged in again.
ANY_CHANNELS = 32  # ALSA's converting devices claim this many or more, whatever is behind them.
RESCAN_SECONDS = 1.0


class DirectDevices:
    """A `SoundSystem` whose virtual microphone is a loopback driver that the user has installed."""

    def __init__(self) -> None:
        self._devices: list[Device] = []
        self._ports: set[Port] = set()

    def scan(self) -> list[Device]:
        if self._ports:
            # The list cannot be renewed under a stream, and an old index may now be a loudspeaker.
            self._devices = [port.device for port in self._ports]
            return self._devices
        listed = list_afresh()
        sounddevice = load_sounddevice()
        apis = sounddevice.query_hostapis()
        # Windows lists each device once for each API, and its default API is the slowest.
        wasapi = [api for api in apis if "WASAPI" in api["name"]]
        api = wasapi[0] if wasapi else apis[sounddevice.default.hostapi]
        directions: list[Direction] = ["input", "output"]
        self._devices = [
            Device(
                number=index,
                name=printable(listed[index]["name"]),
                key=CARD_NUMBER.sub(" (", listed[index]["name"]),
                direction=direction,
                sample_rate=round(listed[index]["default_samplerate"]),
                channels=channels if channels < ANY_CHANNELS else 2,
                is_default=index == api[f"default_{direction}_device"],
                is_virtual=bool(LOOPBACK_NAME.search(listed[index]["name"])),
            )
            for direction in directions
            for index in api["devices"]
            if (channels := listed[index][f"max_{direction}_channels"])
        ]
        return self._devices

    def virtual_output(self) -> Device:
        for device in self._devices:
            if device.is_virtual and device.direction == "output":
                return device
        remedy = LOOPBACK_REMEDIES.get(sys.platform, "Start PipeWire or PulseAudio")
        raise InputError(
            f"there is nothing to make a virtual microphone with. {remedy}, or pass --output with "
            "your headphones. See `voxsieve devices`."
        )

    def virtual_name(self) -> str:
        return self.virtual_output().name.replace(" Input", " Output")

    def has_listener(self) -> bool:
        return True  # A loopback driver does not tell.

    def open(self, port: Port) -> None:
        port.check(port.device.number)
        port.open(port.device.number)
        self._ports.add(port)

    def has_strayed(self, port: Port) -> bool:
        return False

    def release(self, port: Port) -> None:
        port.close()
        self._ports.discard(port)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds if self._ports else RESCAN_SECONDS)

    def close(self) -> None:
        pass
