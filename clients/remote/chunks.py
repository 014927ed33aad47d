"""Checks a caller's settings and audio before they travel, so that a mistake costs no stream."""

import asyncio

import numpy as np

from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.samples import Audio, check_audio, from_floats, to_floats
from voxsieve.streaming.shaping import floor_for

Raw = bytes | bytearray | memoryview


class ChunkReader:
    """Takes arrays as they are, and bytes as mono samples that may be cut anywhere."""

    def __init__(self, encoding: str) -> None:
        if encoding not in ENCODINGS:
            raise InputError(f"encoding must be one of {', '.join(ENCODINGS)}, not {encoding!r}.")
        self.encoding = ENCODINGS[encoding]
        self._left_over = b""

    def read(self, chunk: Audio | Raw) -> Audio:
        """Return a valid array. A chunk that is refused changes nothing."""
        left_over = b""
        if isinstance(chunk, Raw):
            data = self._left_over + bytes(chunk)
            size = len(data) - len(data) % self.encoding.sample_bytes
            chunk, left_over = self.encoding.decode(data[:size]), data[size:]
        else:
            self.check_whole()
        check_audio(chunk)
        self._left_over = left_over
        return chunk

    def reset(self) -> None:
        self._left_over = b""

    def check_whole(self) -> None:
        if self._left_over:
            raise InputError(
                f"the audio ends inside a sample: {len(self._left_over)} byte(s) are left over."
            )


def encode(mono: Audio, encoding: str) -> bytes:
    wire = ENCODINGS[encoding]
    if mono.dtype != wire.dtype:
        mono = from_floats(to_floats(mono.reshape(-1, 1)), wire.dtype)
    return wire.encode(mono)


async def warm_up() -> None:
    """Load the compiled loops that check and convert floats, and let the event loop run on."""
    await asyncio.to_thread(encode, np.zeros(1), "s16le")


def checked_reduction(max_reduction_db: float | None) -> float | None:
    if max_reduction_db is None:
        return None
    floor_for(max_reduction_db)
    return float(max_reduction_db)
