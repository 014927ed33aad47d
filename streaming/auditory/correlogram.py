"""Normalised autocorrelations of the responses and their envelopes, and the pitch features."""

from typing import NamedTuple

import numpy as np

from voxsieve.streaming.arrays import Floats, compiled
from voxsieve.streaming.auditory.envelopes import DECIMATION, envelope
from voxsieve.streaming.auditory.frame import Frame, once
from voxsieve.streaming.auditory.gammatone import CHANNELS

LONGEST_PERIOD = 240  # 67 Hz.
ENVELOPE_TAPS, ENVELOPE_CUTOFF_HZ = 293, 1_000  # 18.25 ms.
CROSSING_LAGS = 200  # Frequencies are measured over the first 12.5 ms.
FAINTEST_ENERGY = np.float32(1e-9)  # At the normalised level.


class Correlogram(NamedTuple):
    """Each is `(lags, channels)`. The envelopes' lags are `DECIMATION` samples apart."""

    responses: Floats
    envelopes: Floats


@once
def correlate(frame: Frame) -> Correlogram:
    rectified = np.maximum(frame.newest, np.float32(0))
    smooth = envelope(frame, "envelope", rectified, ENVELOPE_TAPS, ENVELOPE_CUTOFF_HZ)
    # An envelope's mean would correlate at every lag, and never cross zero.
    span = LONGEST_PERIOD // DECIMATION
    ripple = _remove_trend(frame.history("envelope trend", smooth, len(smooth) + span - 1), span)
    return Correlogram(
        _correlate(frame, "responses", frame.newest, LONGEST_PERIOD + 4),
        _correlate(frame, "envelopes", ripple, span + 4),
    )


def pitch_features(correlogram: Correlogram, period: float) -> Floats:
    """How well each unit fits a period, in samples: `(6, channels)`. Zeros for no period."""
    features = np.zeros((6, correlogram.responses.shape[1]), np.float32)
    if period:
        period = min(float(period), LONGEST_PERIOD)
        _fit(correlogram.responses, period, CROSSING_LAGS, features[:3])
        _fit(correlogram.envelopes, period / DECIMATION, CROSSING_LAGS // DECIMATION, features[3:])
    return features


def _correlate(frame: Frame, name: str, newest: Floats, lags: int) -> Floats:
    history = frame.history(f"{name} history", newest, len(newest) + lags - 1)
    return _normalised(history, frame.gain**2, frame.memory(f"{name} sums", 2, lags))


@compiled
def _normalised(history: Floats, scale: np.float32, earlier: Floats) -> Floats:
    """A 20 ms sum is this 10 ms's and the one before's, which `earlier` keeps."""
    lags, lanes = earlier.shape[1:]
    hop = len(history) - lags + 1
    products, energies = np.zeros((2, lags, lanes), np.float32)
    for lag in range(0, lags, 4):
        _add_products(history[lags - 1 :], history[lags - 4 - lag :], products[lag : lag + 4])
    # In double precision, since a loud sample leaves the running sum before the quiet ones.
    energy = np.zeros(lanes)
    for i in range(len(history)):
        for lane in range(lanes):
            energy[lane] += np.float64(history[i, lane]) ** 2
        if i >= hop - 1:
            for lane in range(lanes):
                energies[len(history) - 1 - i, lane] = max(energy[lane], 0)
                energy[lane] -= np.float64(history[i - hop + 1, lane]) ** 2
    out = np.empty((lags, lanes), np.float32)
    now = (energies[0] + earlier[1, 0]) * scale + FAINTEST_ENERGY
    for lag in range(lags):
        for lane in range(lanes):
            then = (energies[lag, lane] + earlier[1, lag, lane]) * scale + FAINTEST_ENERGY
            value = (
                (products[lag, lane] + earlier[0, lag, lane]) * scale / np.sqrt(now[lane] * then)
            )
            out[lag, lane] = min(max(value, np.float32(-1)), np.float32(1))
    for lag in range(lags):
        for lane in range(lanes):
            earlier[0, lag, lane], earlier[1, lag, lane] = products[lag, lane], energies[lag, lane]
    return out


@compiled
def _add_products(now: Floats, then: Floats, sums: Floats) -> None:
    """Four lags of eight samples at a time, since loads cost more than products."""
    for start in range(0, len(now), 8):
        for lane in range(CHANNELS):
            first = second = third = fourth = np.float32(0)
            for i in range(8):
                sample = now[start + i, lane]
                first += sample * then[start + i + 3, lane]
                second += sample * then[start + i + 2, lane]
                third += sample * then[start + i + 1, lane]
                fourth += sample * then[start + i, lane]
            sums[0, lane] += first
            sums[1, lane] += second
            sums[2, lane] += third
            sums[3, lane] += fourth


@compiled
def _remove_trend(history: Floats, span: int) -> Floats:
    out = np.empty((len(history) - span + 1, history.shape[1]), np.float32)
    total = np.zeros(history.shape[1], np.float32)
    for i in range(len(history)):
        for lane in range(len(total)):
            total[lane] += history[i, lane]
        first = i - span + 1
        if first >= 0:
            for lane in range(len(total)):
                out[first, lane] = history[i, lane] - total[lane] / np.float32(span)
                total[lane] -= history[first, lane]
    return out


@compiled
def _fit(correlations: Floats, period: float, lags: int, out: Floats) -> None:
    crossings = np.zeros(correlations.shape[1], np.float32)
    first, last = np.zeros((2, len(crossings)), np.float32)
    for lag in range(lags):
        for lane in range(len(crossings)):
            before, after = correlations[lag, lane], correlations[lag + 1, lane]
            crosses = (before > 0) != (after > 0)
            place = np.float32(lag) + before / (before - after)
            last[lane] = place if crosses else last[lane]
            first[lane] = first[lane] if crossings[lane] else last[lane]
            crossings[lane] += np.float32(crosses)
    whole, part = int(period), period % 1
    for lane in range(len(crossings)):
        # Crossings are half a cycle apart, and the first comes after a quarter.
        if crossings[lane] > 1:
            frequency = (crossings[lane] - 1) / (2 * (last[lane] - first[lane]) + 1e-3)
        else:
            frequency = crossings[lane] / (4 * first[lane] + 1e-3)
        harmonic = min(frequency, 0.5) * period
        out[0, lane] = (1 - part) * correlations[whole, lane] + part * correlations[whole + 1, lane]
        out[1, lane] = np.rint(harmonic)
        out[2, lane] = abs(harmonic - np.rint(harmonic))
