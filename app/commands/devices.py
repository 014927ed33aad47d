"""List the audio inputs and outputs."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no options."""


def run(arguments: argparse.Namespace) -> int:
    from voxsieve.clients.microphone.system import list_devices
    from voxsieve.streaming.errors import InputError

    devices = list_devices()
    if not devices:
        raise InputError(
            "there is no audio device. Plug one in, and on Linux start PipeWire or PulseAudio."
        )
    width = max(len(device.name) for device in devices)
    for direction in ("input", "output"):
        print(f"{direction.title()}s")
        for device in devices:
            if device.direction == direction:
                print(
                    f"{device.number:>4}  {device.name:<{width}}  {device.sample_rate:>6} Hz  "
                    f"{device.channels} ch{'  (default)' if device.is_default else ''}"
                )
    return 0
