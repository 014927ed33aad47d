"""Unit features for the forest family: the spectrum, with the recent level divided out.

Only the features are levelled. The mask falls on the units as they came, so the output keeps the
input's level. All values are whole numbers, whose sums are exact in any order and any batch.
"""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled, row
from voxsieve.streaming.errors import InputError

LEVEL, SHAPE, ENVELOPE = range(3)
STEPS_PER_DB = 2
MEAN_LEVEL = 120  # A unit as strong as the recent mean. Zero, 60 dB below, is silence.
TOP_LEVEL = 200
MEAN_SHAPE, TOP_SHAPE = 32, 255
ENVELOPE_BANDS = 25
MAX_WIDTH_FRAMES = 4096
LONGEST_MEAN_FRAMES = 1 << 16  # Beyond this, float32 could no longer move the mean.
SILENT_POWER = 1e-30


def envelope_edges(channels: int) -> list[int]:
    """The channels between which the envelope is flat: about a third of an octave apart."""
    edges = np.geomspace(max(channels // 128, 1), channels, ENVELOPE_BANDS + 1).round()
    return [0, *map(int, np.unique(edges)[1:])]


class Spectra:
    """Three views of each spectrum.

    `LEVEL` is each unit's level against the recent mean, `SHAPE` the root of its magnitude against
    its frame's, and `ENVELOPE` its band's level against the frame's other bands.

    The option is the width in frames of the Gaussian window of Riday et al. (2016), equation 1, of
    which a live stream has the past half. With "0" the mean is that of the whole stream so far.
    """

    count = 3

    def __init__(self, channels: int, options: str) -> None:
        if options not in map(str, range(MAX_WIDTH_FRAMES + 1)):
            raise InputError(
                f"the features `spectra` take a width of 0 to {MAX_WIDTH_FRAMES} frames, "
                f"not {options[:20]!r}."
            )
        width = int(options)
        self._channels = channels
        self._edges = np.array(envelope_edges(channels))
        self._window = np.exp(-2 * (np.arange(3 * width // 2) / max(width, 1)) ** 2, dtype="f4")
        self.state_size = 2 + len(self._window)

    def extract(self, units: Units, state: Floats) -> Floats:
        """Describe spectra. Bins that the stream's rate does not reach count as silent."""
        features = np.zeros((*units.shape[:2], self.count, self._channels), np.float32)
        _describe(units, self._window, self._edges, state, features)
        return features


@compiled
def _describe(units: Units, window: Floats, edges: Units, state: Floats, features: Floats) -> None:
    channels = features.shape[3]
    voice = channels * 7 // 16  # Up to 3,500 Hz, which every rate and telephone carries.
    power = np.zeros(channels)
    for stream in range(units.shape[1]):
        for frame in range(units.shape[0]):
            spectrum, out = units[frame, stream], features[frame, stream]
            for i in range(min(len(spectrum), channels)):
                power[i] = float(spectrum[i].real) ** 2 + float(spectrum[i].imag) ** 2
            loudness = power[channels // 128 : voice].mean()
            if loudness < SILENT_POWER:  # Muting says nothing about the talkers' level.
                continue
            mean = _follow(loudness, window, row(state, stream))
            for i in range(channels):
                out[LEVEL, i] = _level(power[i] / mean)
            scale = MEAN_SHAPE / np.sqrt(np.sqrt(power[:voice]).mean())
            for i in range(channels):
                out[SHAPE, i] = min(np.rint(scale * np.sqrt(np.sqrt(power[i]))), TOP_SHAPE)
            total = count = 0.0
            for band in range(len(edges) - 1):
                level = _level(power[edges[band] : edges[band + 1]].mean() / loudness)
                out[ENVELOPE, edges[band] : edges[band + 1]] = level
                if edges[band] < voice:
                    total, count = total + level, count + 1
            out[ENVELOPE] -= np.rint(total / count)


@compiled
def _follow(loudness: float, window: Floats, state: Floats) -> float:
    """Take in a frame's power, and return the mean power under the window."""
    state[0] = min(state[0] + 1, LONGEST_MEAN_FRAMES)
    if len(window) == 0:
        state[1] += (loudness - state[1]) / state[0]
        return float(state[1])
    history = state[2:]
    for age in range(len(history) - 1, 0, -1):
        history[age] = history[age - 1]
    history[0] = loudness
    total = weight = 0.0
    for age in range(min(int(state[0]), len(history))):
        total += float(window[age]) * history[age]
        weight += window[age]
    return total / weight


@compiled
def _level(ratio: float) -> float:
    steps = MEAN_LEVEL + STEPS_PER_DB * 10 * np.log10(ratio + SILENT_POWER)
    return float(min(max(np.rint(steps), 0.0), TOP_LEVEL))
