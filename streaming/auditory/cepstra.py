"""The cepstral features: MFCC, PLP, RASTA-PLP and GFCC. Each is `(coefficients, lanes)`."""

import numpy as np
import scipy.fft

from voxsieve.streaming.arrays import Floats, compiled
from voxsieve.streaming.auditory import gammatone
from voxsieve.streaming.auditory.frame import (
    BINS_HZ,
    Frame,
    once,
    power_spectrum,
    triangles,
    window,
)
from voxsieve.streaming.auditory.gammatone import CHANNELS, FILTER_STATE_ROWS, HOP, filter_sample
from voxsieve.streaming.auditory.rows import product

COEFFICIENTS = 31
PRE_EMPHASIS = np.float32(0.97)
FAINTEST_POWER = np.float32(1e-7)  # 110 dB below the normalised level, where rounding begins.
BARK_BANDS, PLP_ORDER = 20, 12
LOUDNESS_LAW = np.float32(0.33)
RASTA_TAPS = np.array([[-0.2, -0.1, 0, 0.1, 0.2]], np.float32)  # The oldest frame's first.
RASTA_POLE = np.float32(0.94)  # Forgets a fixed channel colouring in about 160 ms.

_DCT = scipy.fft.dct(np.eye(CHANNELS), norm="ortho", axis=0)[:COEFFICIENTS].astype(np.float32)
_MELS = np.linspace(0, np.log1p(BINS_HZ[-1] / 700), CHANNELS + 2)
_TO_MEL = triangles(700 * np.expm1(_MELS), BINS_HZ)


def _bark_tables() -> tuple[Floats, Floats, Floats]:
    """Hermansky's trapezoids, his equal-loudness curve, and the way on to an autocorrelation."""
    barks = 6 * np.arcsinh(BINS_HZ / 600)
    centres = np.linspace(0, barks[-1], BARK_BANDS)[:, None]
    apart = barks - centres
    filters = 10 ** np.minimum(0, np.minimum(apart + 0.5, -2.5 * (apart - 0.5)))
    filters[(apart < -2.5) | (apart > 1.3)] = 0
    square = (600 * np.sinh(centres / 6)) ** 2
    loudness = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
    inverse = scipy.fft.irfft(np.eye(BARK_BANDS), axis=0)[: PLP_ORDER + 1]
    # The outer bands are cut in half, so their neighbours stand in for them.
    inverse[:, [1, -2]] += inverse[:, [0, -1]]
    inverse[:, [0, -1]] = 0
    return filters.astype(np.float32), loudness.astype(np.float32), inverse.astype(np.float32)


_TO_BARK, _EQUAL_LOUDNESS, _TO_AUTOCORRELATION = _bark_tables()


def mfcc(frame: Frame) -> Floats:
    samples = window(frame)
    power = power_spectrum(samples[1:] - PRE_EMPHASIS * samples[:-1])
    return product(_DCT, np.log(product(_TO_MEL, power) + FAINTEST_POWER))


def plp(frame: Frame) -> Floats:
    return _predict(_bark_spectrum(frame))


def rasta_plp(frame: Frame) -> Floats:
    # The gain is taken out again, or the filter would pass its changes as if they were sound.
    level = np.log(_bark_spectrum(frame)) - 2 * np.log(frame.gain)
    recent = frame.history("rasta", level, RASTA_TAPS.size * BARK_BANDS)
    recent = recent.reshape(RASTA_TAPS.size, -1)
    if frame.age == 1:
        recent[:] = level.ravel()
    filtered = frame.memory("rasta pole", BARK_BANDS)
    filtered *= RASTA_POLE
    filtered += product(RASTA_TAPS, recent).reshape(level.shape)
    return _predict(np.exp(np.clip(filtered, -40, 40)))


def gfcc(frame: Frame) -> Floats:
    """Each lane goes through a gammatone filterbank of its own."""
    state = frame.memory("gfcc", FILTER_STATE_ROWS * CHANNELS)
    sizes = _mean_magnitudes(
        frame.newest, gammatone.design().filters, state.reshape(-1, FILTER_STATE_ROWS, CHANNELS)
    )
    both = frame.history("gfcc sizes", sizes, 2 * CHANNELS)
    return product(_DCT, np.cbrt((both[:CHANNELS] + both[CHANNELS:]) * (frame.gain / 2)))


@once
def _bark_spectrum(frame: Frame) -> Floats:
    return product(_TO_BARK, power_spectrum(window(frame)[1:])) + FAINTEST_POWER


def _predict(bands: Floats) -> Floats:
    loudness = (bands * _EQUAL_LOUDNESS) ** LOUDNESS_LAW
    return _all_pole_cepstra(product(_TO_AUTOCORRELATION, loudness))


@compiled
def _all_pole_cepstra(autocorrelation: Floats) -> Floats:
    """Levinson's recursion, and then the cepstrum of its model."""
    cepstra = np.empty_like(autocorrelation)
    weights, earlier = np.zeros(PLP_ORDER + 1), np.zeros(PLP_ORDER + 1)
    for lane in range(autocorrelation.shape[1]):
        own = autocorrelation[:, lane]
        error = own[0] * (1 + 1e-5)  # Keeps the model stable in spite of rounding.
        for order in range(1, PLP_ORDER + 1):
            reflection = np.float64(own[order])
            for i in range(1, order):
                earlier[i] = weights[i]
                reflection -= weights[i] * own[order - i]
            weights[order] = reflection = reflection / error
            for i in range(1, order):
                weights[i] -= reflection * earlier[order - i]
            error *= 1 - reflection**2
        cepstra[0, lane] = np.log(error)
        for n in range(1, PLP_ORDER + 1):
            total = 0.0
            for i in range(1, n):
                total += i * cepstra[i, lane] * weights[n - i]
            cepstra[n, lane] = weights[n] + total / n
    return cepstra


@compiled
def _mean_magnitudes(signals: Floats, filters: Floats, state: Floats) -> Floats:
    sizes = np.empty((CHANNELS, signals.shape[1]), np.float32)
    response, total = np.empty(CHANNELS, np.float32), np.empty(CHANNELS, np.float32)
    for lane in range(signals.shape[1]):
        total[:] = 0
        for i in range(HOP):
            filter_sample(signals[i, lane], filters, state[lane], response)
            for channel in range(CHANNELS):
                total[channel] += abs(response[channel])
        for channel in range(CHANNELS):
            sizes[channel, lane] = total[channel] / HOP
    return sizes
