"""The sample encodings of raw audio: s16le, f32le, and the two of G.711."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.samples import Audio


class Encoding(Protocol):
    """Turns whole samples between bytes and arrays of `dtype`."""

    @property
    def sample_bytes(self) -> int: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def decode(self, data: bytes | bytearray) -> Audio: ...

    def encode(self, audio: Audio) -> bytes: ...


@dataclass(frozen=True)
class Linear:
    """Samples as they lie in memory."""

    dtype: np.dtype[Any]
    sample_bytes: int

    def decode(self, data: bytes | bytearray) -> Audio:
        return np.frombuffer(data, self.dtype)

    def encode(self, audio: Audio) -> bytes:
        return audio.tobytes()


class Companded:
    """One byte for an int16 sample, by table: a sign bit, and one of 128 levels."""

    dtype = np.dtype(np.int16)
    sample_bytes = 1

    def __init__(self, levels: NDArray[Any], steps: NDArray[Any], inverted_bits: int) -> None:
        """Each level stands for the magnitudes within half its step."""
        signed = np.concatenate([levels, -levels]).astype(np.int16)
        self._values: Audio = signed[np.arange(256) ^ inverted_bits]
        samples = np.arange(1 << 16).astype(np.int16)
        # G.711 mirrors by one's complement, which also gives -32768 a magnitude.
        magnitudes = np.where(samples < 0, ~samples, samples)
        ranks = np.searchsorted((levels + steps // 2)[:-1], magnitudes, side="right")
        self._codes = ((ranks | (samples < 0) << 7) ^ inverted_bits).astype(np.uint8)

    def decode(self, data: bytes | bytearray) -> Audio:
        return self._values.take(np.frombuffer(data, np.uint8))

    def encode(self, audio: Audio) -> bytes:
        return self._codes.take(audio.view(np.uint16)).tobytes()


def _mulaw() -> Companded:
    segment, place = np.divmod(np.arange(128), 16)
    return Companded(((8 * place + 132) << segment) - 132, 8 << segment, inverted_bits=0xFF)


def _alaw() -> Companded:
    segment, place = np.divmod(np.arange(128), 16)
    steps = 8 << np.maximum(segment, 1)
    return Companded((place + 16 * (segment > 0)) * steps + steps // 2, steps, inverted_bits=0xD5)


ENCODINGS: dict[str, Encoding] = {
    "s16le": Linear(np.dtype("<i2"), 2),
    "f32le": Linear(np.dtype("<f4"), 4),
    "mulaw": _mulaw(),
    "alaw": _alaw(),
}
