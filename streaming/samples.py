"""The arrays that callers may bring, and their way to and from the engine's float32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats, compiled_brief
from voxsieve.streaming.errors import InputError

Audio = NDArray[Any]  # Float in ±1 or int16, shaped (samples,) or (samples, channels).

BLOCK_SAMPLES = 1 << 16  # Of a long recording at a time, so that its copies stay in the cache.
MAX_CHANNELS = 32
MAX_PEAK = 32  # Float recordings may pass full scale, but not by 30 dB.
INT16 = np.dtype(np.int16)
DTYPES = frozenset(map(np.dtype, [np.int16, np.float16, np.float32, np.float64]))


def count_channels(audio: Audio) -> int:
    """Check an array's type and shape, and return how many channels it has."""
    if not isinstance(audio, np.ndarray):
        raise InputError(f"audio must be a NumPy array, not {type(audio).__name__}.")
    if audio.dtype not in DTYPES:
        kind = audio.dtype if audio.dtype.isnative else f"byte-swapped {audio.dtype.name}"
        raise InputError(f"audio must have dtype int16, or float within ±1, not {kind}.")
    if audio.ndim == 1:
        return 1
    if audio.ndim == 2 and 1 <= audio.shape[1] <= MAX_CHANNELS:
        return int(audio.shape[1])
    raise InputError(
        f"audio must have shape (samples,) or (samples, channels), with 1 to {MAX_CHANNELS} "
        f"channels, not {audio.shape}. If channels come first, transpose it."
    )


def check_audio(audio: Audio) -> None:
    """Raise InputError unless a stream would take this array."""
    channels = count_channels(audio)
    if audio.dtype != INT16:
        to_floats(audio.reshape(-1, channels))


def to_floats(audio: Audio) -> Floats:
    """Check the values of `(samples, channels)` audio, and return `(channels, samples)`."""
    if audio.dtype == INT16:
        return np.multiply(audio.T, np.float32(1 / 32768), order="C")
    floats = audio.T.astype(np.float32, order="C")
    if _count_unfit(floats):
        if not np.isfinite(audio).all():
            raise InputError("audio contains NaN or infinity.")
        raise InputError(
            f"audio has the wrong scale: floats must be within about ±1, but it reaches "
            f"{np.abs(audio).max():g}. Divide 16-bit values by 32768, or pass them as int16."
        )
    return floats


def from_floats(floats: Floats, dtype: np.dtype[Any]) -> Audio:
    """Turn `(channels, samples)` back into `(samples, channels)`. Integers saturate."""
    if dtype == INT16:
        integers = np.empty(floats.shape, INT16)
        _round_to_int16(floats, integers)
        return np.ascontiguousarray(integers.T)
    return np.ascontiguousarray(floats.T, dtype)


@compiled_brief
def _count_unfit(floats: Floats) -> int:
    values, count = floats.reshape(-1), 0
    for i in range(len(values)):
        count += not abs(values[i]) <= np.float32(MAX_PEAK)
    return count


@compiled_brief
def _round_to_int16(floats: Floats, integers: NDArray[np.int16]) -> None:
    values, out = floats.reshape(-1), integers.reshape(-1)
    for i in range(len(values)):
        scaled = np.rint(values[i] * np.float32(32768))
        out[i] = np.int32(min(max(scaled, np.float32(-32768)), np.float32(32767)))
