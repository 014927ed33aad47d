"""Cuts chunks of any length into whole frames, and hands back as many samples as came in.

A stream holds `waiting` samples of an unfinished frame, followed by `hop - 1 - waiting` finished
samples that are not yet due. One buffer of a hop holds both. Streams that promise whole frames
hold neither, which is why they are `hop - 1` samples less late.

The chunks of many streams lie end to end in `samples`, shaped `(channels, total)`. Each line of
`plan` gives one stream's chunk length, waiting samples and samples not yet due.
"""

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats, compiled_brief, copy, row


def slack(hop_samples: int) -> int:
    """How much later than whole frames chunks of any length come back."""
    return hop_samples - 1


@compiled_brief
def cut(samples: Floats, plan: NDArray[np.int64], state: Floats, frames: Floats) -> None:
    """Fill `(frames, streams * channels, hop)` from the waiting samples and the chunks."""
    channels, hop = len(samples), frames.shape[2]
    start = 0
    for stream in range(len(plan)):
        waiting = plan[stream, 1]
        for channel in range(channels):
            lane, chunk = stream * channels + channel, samples[channel, start:]
            for frame in range(len(frames)):
                if frame == 0:
                    copy(row(state, lane)[:waiting], frames[0, lane])
                    copy(chunk[: hop - waiting], frames[0, lane, waiting:])
                else:
                    copy(chunk[frame * hop - waiting :][:hop], frames[frame, lane])
        start += plan[stream, 0]


@compiled_brief
def join(
    samples: Floats, plan: NDArray[np.int64], state: Floats, speech: Floats, out: Floats
) -> None:
    """Fill `out`, shaped like `samples`, and keep the input and output that are left over."""
    channels, hop = len(samples), speech.shape[2]
    start = 0
    for stream in range(len(plan)):
        length, waiting, ready = plan[stream, 0], plan[stream, 1], plan[stream, 2]
        for channel in range(channels):
            lane = stream * channels + channel
            held = row(state, lane)
            chunk, due = samples[channel, start:][:length], out[channel, start:][:length]
            copy(held[waiting : waiting + min(ready, length)], due)
            if len(speech) == 0:
                copy(chunk, held[waiting:])
                continue
            for frame in range(len(speech)):
                target = due[ready + frame * hop :][:hop]
                copy(speech[frame, lane, : len(target)], target)
            left = (waiting + length) % hop
            copy(chunk[length - left :], held)
            copy(speech[-1, lane, length - ready - (len(speech) - 1) * hop :], held[left:])
        start += length
