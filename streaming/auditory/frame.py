"""One frame of one stream, as the features see it, and the state that they keep."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import numpy as np
import scipy.fft

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.auditory.gammatone import HOP, SAMPLE_RATE
from voxsieve.streaming.auditory.rows import slide

WINDOW, FFT_SIZE = 2 * HOP, 512
BINS_HZ = scipy.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
_HAMMING = np.hamming(WINDOW).astype(np.float32)[:, None]

Memory = Callable[[str, tuple[int, ...]], Floats]  # A named part of the state, zeros at first.


@dataclass(slots=True)
class Frame:
    """Signals side by side in lanes: the 64 responses for unit features, or the input alone."""

    newest: Floats  # The last 10 ms, (hop, lanes).
    gain: np.float32  # Brings the input's recent level to one.
    age: float  # How many frames of sound there have been, with this one, up to a limit.
    state: Memory
    true_period: float | None = None  # In samples, where training knows it. Zero is no pitch.
    results: dict[object, Any] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        return int(self.newest.shape[1])

    def memory(self, name: str, *rows: int) -> Floats:
        """State with a column for each lane."""
        return self.state(name, (*rows, self.lanes))

    def history(self, name: str, newest: Floats, rows: int) -> Floats:
        """Append `newest` to a history of `rows`, and return that."""
        history = self.memory(name, rows)
        slide(history, newest)
        return history


def once[Result](measure: Callable[[Frame], Result]) -> Callable[[Frame], Result]:
    """Share a result between the features of a frame, so that its state moves on only once."""

    @wraps(measure)
    def shared(frame: Frame) -> Result:
        if measure not in frame.results:
            frame.results[measure] = measure(frame)
        result: Result = frame.results[measure]
        return result

    return shared


@once
def window(frame: Frame) -> Floats:
    """The unit's 20 ms at the normalised level, after one earlier sample."""
    return frame.history("window", frame.newest, WINDOW + 1) * frame.gain


def power_spectrum(samples: Floats) -> Floats:
    padded = np.zeros((FFT_SIZE, samples.shape[1]), np.float32)
    np.multiply(samples, _HAMMING, out=padded[:WINDOW])
    parts = np.square(scipy.fft.rfft(padded, axis=0).view(np.float32))
    return np.asarray(parts[:, ::2] + parts[:, 1::2])


def triangles(edges_hz: np.ndarray, bins_hz: np.ndarray) -> Floats:
    """Filters that peak at each inner edge and end at its neighbours."""
    corners = np.lib.stride_tricks.sliding_window_view(edges_hz, 3)
    return np.array([np.interp(bins_hz, own, [0, 1, 0]) for own in corners], np.float32)
