"""Envelopes at a quarter of the rate, and their amplitude modulation spectrogram (AMS)."""

from functools import cache

import numpy as np
import scipy.fft

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.auditory.frame import WINDOW, Frame, triangles
from voxsieve.streaming.auditory.gammatone import HOP, SAMPLE_RATE
from voxsieve.streaming.auditory.rows import product

DECIMATION = 4
AMS_BANDS, AMS_FFT_SIZE, AMS_RANGE_HZ = 15, 256, (15.6, 400)
AMS_TAPS = 33  # Only 400 Hz is needed, so a filter that is 1 ms late will do.
FAINTEST_MODULATION = np.float32(1e-4)


def _ams_tables() -> tuple[Floats, Floats]:
    """The windowed Fourier transform of only the bins that are needed, and the bands."""
    spacing = (AMS_RANGE_HZ[1] - AMS_RANGE_HZ[0]) / (AMS_BANDS - 1)
    edges_hz = AMS_RANGE_HZ[0] + spacing * np.arange(-1, AMS_BANDS + 1)
    bins_hz = scipy.fft.rfftfreq(AMS_FFT_SIZE, DECIMATION / SAMPLE_RATE)
    needed = bins_hz < edges_hz[-1]
    window = np.diag(np.hanning(WINDOW // DECIMATION + 2)[1:-1])
    transform = scipy.fft.rfft(window, AMS_FFT_SIZE, axis=0)[needed]
    parts = np.concatenate([transform.real, transform.imag]).astype(np.float32)
    return parts, triangles(edges_hz, bins_hz[needed])


_TO_MODULATIONS, _TO_BANDS = _ams_tables()


def ams(frame: Frame) -> Floats:
    """The logarithm of each band's magnitude, `(15, lanes)`."""
    newest = envelope(frame, "ams", np.abs(frame.newest), AMS_TAPS, 1_600)
    window = frame.history("ams window", newest, WINDOW // DECIMATION) * frame.gain
    real, imaginary = np.square(product(_TO_MODULATIONS, window)).reshape(2, -1, frame.lanes)
    return np.log(product(_TO_BANDS, np.sqrt(real + imaginary)) + FAINTEST_MODULATION)


def envelope(frame: Frame, name: str, rectified: Floats, taps: int, cutoff_hz: float) -> Floats:
    """Low-pass and decimate the newest 10 ms."""
    return product(_decimator(taps, cutoff_hz), frame.history(name, rectified, HOP + taps - 1))


@cache
def _decimator(taps: int, cutoff_hz: float) -> Floats:
    times = np.arange(taps) - taps // 2
    kernel = np.sinc(2 * cutoff_hz / SAMPLE_RATE * times) * np.kaiser(taps, 5.65)  # 60 dB.
    kernel /= kernel.sum()
    starts = range(DECIMATION - 1, HOP, DECIMATION)
    return np.array([np.pad(kernel, (start, HOP - 1 - start)) for start in starts], np.float32)
