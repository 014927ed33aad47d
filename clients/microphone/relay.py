"""Ties playback to one output on PulseAudio, which would move it to the loudspeakers.

ALSA's `pulse` plugin cannot ask that a stream stay put, and by the time that we hear of a move, the
sound is out. A combining sink does ask that for its own streams, so we play through one.
"""

import re

from voxsieve.clients.microphone.server_link import ServerLink

NAME = re.compile(r"(voxsieve_\w+)_relay")


def make_relay(link: ServerLink, output: str) -> str:
    """Return the name of a sink that leads to `output`, or nowhere."""
    name = f"{link.name}_relay"
    link.load(
        "module-combine-sink",
        f"sink_name={name} slaves={output} adjust_time=0 "
        "sink_properties=\"device.description='Internal relay, not a speaker'\"",
    )
    return name


def remove_relay(link: ServerLink, name: str) -> None:
    link.unload(f"sink_name={name}")


def remove_abandoned_relays(link: ServerLink) -> None:
    """A crash leaves one behind."""
    owners = link.clients()
    for sink in link.listing().sinks:
        if (match := NAME.fullmatch(sink.name)) and match[1] not in owners:
            remove_relay(link, sink.name)
