"""Takes the delay out of a stream, and pairs its speech with the rest."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from voxsieve.streaming.samples import BLOCK_SAMPLES, Audio, count_channels
from voxsieve.streaming.stream import Stream, process_many

_NOTHING = np.empty(0, np.int16)


class AlignedStream:
    """Output sample n is input sample n. Each call returns what is finished so far.

    Args:
        with_rest: If not, the rest comes back empty, and no input is kept for it.
    """

    def __init__(self, stream: Stream, *, with_rest: bool = True) -> None:
        self.stream = stream
        self._with_rest = with_rest
        self._unanswered: Audio | None = None
        self._to_drop = stream.delay_samples
        self._bypassed = True

    def process(self, chunk: Audio) -> tuple[Audio, Audio]:
        """Return `(speech, rest)`, which add up to the input."""
        return self.align(chunk, self.stream.process(chunk))

    def flush(self) -> tuple[Audio, Audio]:
        """Return all that is left. The next chunk starts a new recording."""
        tail = self.stream.flush()
        pair = self.align(tail[:0], tail)
        self._unanswered, self._to_drop, self._bypassed = None, self.stream.delay_samples, True
        return pair

    def align(self, chunk: Audio, late: Audio) -> tuple[Audio, Audio]:
        """Do as `process` does, for a chunk that `process_many` has turned into `late`."""
        speech = late
        if self._to_drop:
            speech, self._to_drop = late[self._to_drop :], max(self._to_drop - len(late), 0)
        if not self._with_rest:
            return speech, _NOTHING
        audio = chunk if self._unanswered is None else np.concatenate([self._unanswered, chunk])
        audio, self._unanswered = audio[: len(speech)], audio[len(speech) :].copy()
        self._bypassed &= self.stream.max_reduction_db == 0
        if self._bypassed:  # Exact even for float64, whose last bits the engine does not carry.
            speech = audio.copy()
        return speech, audio - speech


def separate_many(
    streams: Sequence[AlignedStream], chunks: Sequence[Audio]
) -> list[tuple[Audio, Audio]]:
    """Do as `process` does for each. Chunks of unequal lengths share steps while they last."""
    hops = [aligned.stream.hop_samples for aligned in streams]
    counts = [len(chunk) // hop for chunk, hop in zip(chunks, hops, strict=True)]
    lates = [np.empty_like(chunk) for chunk in chunks]
    for start, end in pairwise([0, *sorted(set(counts))]):
        parts = {
            index: slice(start * hop, end * hop if count > end else None)
            for index, (hop, count) in enumerate(zip(hops, counts, strict=True))
            if count >= end
        }
        pieces = [chunks[index][part] for index, part in parts.items()]
        outputs = process_many([streams[index].stream for index in parts], pieces)
        for (index, part), output in zip(parts.items(), outputs, strict=True):
            lates[index][part] = output
    return list(map(AlignedStream.align, streams, chunks, lates, strict=True))


def separate_whole(stream: Stream, audio: Audio) -> tuple[Audio, Audio]:
    """Run a whole recording through a fresh stream, and return `(speech, rest)`."""
    count_channels(audio)
    aligned = AlignedStream(stream)
    speech, rest = np.empty(audio.shape, audio.dtype), np.empty(audio.shape, audio.dtype)
    done = 0
    for start in range(0, len(audio), BLOCK_SAMPLES):
        pair = aligned.process(audio[start : start + BLOCK_SAMPLES])
        finished = slice(done, done := done + len(pair[0]))
        speech[finished], rest[finished] = pair
    if len(audio):
        speech[done:], rest[done:] = aligned.flush()
    return speech, rest
