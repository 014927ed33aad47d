"""The devices of PulseAudio or PipeWire. PortAudio reaches each through ALSA's `pulse` device."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from voxsieve.clients.microphone import relay, virtual
from voxsieve.clients.microphone.devices import Device, Direction
from voxsieve.clients.microphone.portaudio import Floats, InputPort, OutputPort, Port, list_afresh
from voxsieve.clients.microphone.sentry import Sentry
from voxsieve.clients.microphone.server_link import NOT_LINKED, TAG, ServerLink
from voxsieve.clients.terminal import printable
from voxsieve.streaming.errors import InputError

HARDWARE_FLAG = 0x4  # PA_SINK_HARDWARE and PA_SOURCE_HARDWARE.
VARIABLES = {"input": "PULSE_SOURCE", "output": "PULSE_SINK"}


class SoundServer:
    """A `SoundSystem`. Making one raises ConnectionError if no server runs."""

    def __init__(self, with_virtual: bool) -> None:
        self._link = ServerLink(virtual.OWNER if with_virtual else "voxsieve")
        self._link.listing()
        self._virtual = virtual.VirtualMicrophone(self._link)
        self._pulse_index: int | None = None
        self._targets: dict[Port, str] = {}
        self._sentries: dict[Port, Sentry] = {}

    def scan(self) -> list[Device]:
        listing = self._link.listing()
        sources = [s for s in listing.sources if not _is_internal(s.monitor_of_sink_name or "")]
        entries: list[tuple[Direction, Any]] = [("input", source) for source in sources]
        entries += [("output", sink) for sink in listing.sinks if not _is_internal(sink.name)]
        # Ours comes last, so that it shifts no other's number.
        entries.sort(key=lambda entry: entry[1].name == virtual.SOURCE)
        return [self._describe(number, *entry) for number, entry in enumerate(entries, 1)]

    def virtual_output(self) -> Device:
        self._virtual.provide()
        rate = self._link.listing().find(virtual.FEED).sample_rate
        return Device(0, virtual.SOURCE, virtual.FEED, "output", rate, 1, is_virtual=True)

    def virtual_name(self) -> str:
        return virtual.SOURCE

    def has_listener(self) -> bool:
        return self._virtual.has_listener()

    def open(self, port: Port) -> None:
        listing = self._link.listing()
        if "PipeWire" in listing.server.server_name or port.device.key == virtual.FEED:
            self._open_on(port, port.device.key)
        elif isinstance(port, InputPort):
            relay.remove_abandoned_relays(self._link)
            self._open_guarded(port, listing.find(port.device.key))
        else:
            self._open_relayed(port)

    def has_strayed(self, port: Port) -> bool:
        if port in self._sentries and self._sentries[port].has_seen_a_move:
            return True
        listing, tag = self._link.listing(), self._tag(port)
        places = [s.source for s in listing.recorders if s.proplist.get(TAG) == tag]
        places += [s.sink for s in listing.players if s.proplist.get(TAG) == tag]
        target = listing.find(self._targets[port])
        return not target or any(place not in (target.index, NOT_LINKED) for place in places)

    def release(self, port: Port) -> None:
        port.close()
        if port in self._sentries:
            self._sentries.pop(port).close()
        if relay.NAME.fullmatch(target := self._targets.pop(port, "")):
            with suppress(OSError):  # A server that has gone has taken the relay with it.
                relay.remove_relay(self._link, target)

    def wait(self, seconds: float) -> None:
        try:
            self._link.wait(seconds)
        except ConnectionError:
            if not self._targets:
                time.sleep(seconds)

    def close(self) -> None:
        with suppress(OSError):
            self._virtual.remove()
        self._link.close()

    def _open_guarded(self, port: InputPort, source: Any) -> None:
        if not source:
            raise InputError(f"{port.device.name} is gone.")
        self._sentries[port] = Sentry(self._tag(port), source.index)
        port.is_in_place = self._sentries[port].is_in_place
        self._open_on(port, source.name)

    def _open_relayed(self, port: Port) -> None:
        # An idle output works up to 2 s ahead, and a relay made then would stay that late. A
        # stream of silence brings it down to our block first.
        primer = OutputPort(port.device, port.sample_rate, port.block_samples, _silence)
        try:
            self._open_on(primer, port.device.key)
            self._open_on(port, relay.make_relay(self._link, port.device.key))
        finally:
            self.release(primer)

    def _open_on(self, port: Port, target: str) -> None:
        index, variable = self._find_pulse(), VARIABLES[port.device.direction]
        self._targets[port] = target
        # PipeWire ends a stream with `dont-reconnect`, where it would otherwise move it.
        properties = f"application.name=voxsieve node.dont-reconnect=true {TAG}={self._tag(port)}"
        with _environment({variable: target, "PULSE_PROP_OVERRIDE": properties}):
            port.open(index)

    def _describe(self, number: int, direction: Direction, info: Any) -> Device:
        listing = self._link.listing()
        server, is_input = listing.server, direction == "input"
        default = server.default_source_name if is_input else server.default_sink_name
        monitored = listing.find(info.monitor_of_sink_name) if is_input else None
        name = info.description or info.name
        peers = listing.sources if is_input else listing.sinks
        if sum(peer.description == name for peer in peers) > 1:
            name = f"{name} ({info.name})"
        return Device(
            number=number,
            name=printable(name),
            key=info.name,
            direction=direction,
            sample_rate=info.sample_rate,
            channels=info.channel_count,
            is_default=info.name == (os.environ.get(VARIABLES[direction]) or default),
            monitor_of=monitored.name if monitored else None,
            is_hardware=bool((monitored or info).flags & HARDWARE_FLAG),
            is_virtual=info.name == virtual.SOURCE,
        )

    def _find_pulse(self) -> int:
        if self._pulse_index is None:
            self._check_variables()
            names = [device["name"] for device in list_afresh()]
            if "pulse" not in names:
                raise InputError(
                    "PortAudio cannot reach the sound server. Install libasound2-plugins (Debian, "
                    "Ubuntu), alsa-plugins-pulseaudio (Fedora) or alsa-plugins (Arch)."
                )
            self._pulse_index = names.index("pulse")
        return self._pulse_index

    def _check_variables(self) -> None:
        """PortAudio tries the devices that they name, and hides `pulse` if one is missing."""
        for variable in VARIABLES.values():
            name = os.environ.get(variable, "")
            is_plain_name = name and not (name.isdecimal() or name.startswith("@"))
            if is_plain_name and not self._link.listing().find(name):
                raise InputError(
                    f'{variable} is "{printable(name)}", and the sound server has no such device. '
                    "Correct or unset it, and choose devices with --input and --output."
                )

    def _tag(self, port: Port) -> str:
        return f"{self._link.name}_{id(port)}"


def _silence(count: int) -> Floats:
    return np.zeros(count, np.float32)


def _is_internal(sink_name: str) -> bool:
    return sink_name in virtual.NOT_OUTPUTS or bool(relay.NAME.fullmatch(sink_name))


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """libpulse reads these as a stream opens. PortAudio has no other way to pass them."""
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
