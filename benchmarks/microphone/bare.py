"""The plainest sounddevice pass-through, from PULSE_SOURCE to PULSE_SINK.

It has voxsieve's block size and device settings. It uses two streams, since a duplex stream on
ALSA's `pulse` device ends at its first underrun.
"""

import signal
from collections import deque

import sounddevice

BLOCK_SAMPLES = 480
blocks = deque()


def capture(buffer, *_):
    blocks.append(bytes(buffer))


def play(buffer, *_):
    buffer[:] = blocks.popleft() if blocks else bytes(len(buffer))


settings = (48_000, BLOCK_SAMPLES, "pulse", 1, "float32", "low")
with (
    sounddevice.RawOutputStream(*settings, callback=play),
    sounddevice.RawInputStream(*settings, callback=capture),
):
    signal.pause()
