"""Carries a model's decision above the top of its band, so full-band audio stays full-band."""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled, compiled_brief, row

BANDS_PER_MODEL_BAND = 16  # 500 Hz each: wide enough that the gains do not twinkle.
HEADROOM = 6.0  # A sharp "s" is at most about 8 dB denser above 8 kHz than just below.
OVERSUBTRACTION = 2.3  # Noise swings around its mean.
NOISE_RATE = 0.1
DIP_FRAMES = 100  # Speech this high dips every second. Whatever does not is noise.
NOISE_LEAP = 4  # One loud frame counts as no more than this many times the noise.


class HighBand:
    """Two limits on the gain of each band that the model does not see.

    A Wiener gain removes steady noise, learnt while the model hears no speech at the top of its
    band. And no band comes out much louder than the speech found there, which removes clatter.
    """

    def __init__(self, channels: int, bins: int) -> None:
        self._width = max(channels // BANDS_PER_MODEL_BAND, 1)
        bands = -(-(bins - channels) // self._width)
        self.state_size = 1 + 2 * bands

    def apply(self, units: Units, mask: Floats, state: Floats) -> None:
        """Scale the bins above the mask's in place. The bins below are masked already."""
        _apply(units, mask, self._width, state)


@compiled_brief
def _apply(units: Units, mask: Floats, width: int, state: Floats) -> None:
    channels = mask.shape[2]
    guide = slice(channels * 5 // 8, channels)
    for stream in range(units.shape[1]):
        own = row(state, stream)
        noise, lowest = own[1::2], own[2::2]
        for frame in range(units.shape[0]):
            spectrum = units[frame, stream]
            ceiling = HEADROOM * _mean_power(spectrum[guide])
            absence = (1 - mask[frame, stream, guide].mean()) ** 3
            own[0] = (own[0] + 1) % DIP_FRAMES
            for band in range(len(noise)):
                bins = spectrum[channels + band * width : channels + (band + 1) * width]
                power = _mean_power(bins)
                lowest[band] = min(lowest[band], power)
                if own[0] == 0:
                    noise[band], lowest[band] = max(noise[band], lowest[band]), power
                if power == 0:
                    continue
                if noise[band] == 0:
                    noise[band] = power
                rate = NOISE_RATE if power < noise[band] else NOISE_RATE * absence
                noise[band] += rate * (min(power, NOISE_LEAP * noise[band]) - noise[band])
                wiener = max(1 - OVERSUBTRACTION * noise[band] / power, 0)
                gain = np.float32(min(wiener, np.sqrt(ceiling / power)))
                parts = bins.view(np.float32)
                for i in range(len(parts)):
                    parts[i] *= gain


@compiled
def _mean_power(bins: Units) -> float:
    parts, total = bins.view(np.float32), np.float32(0)
    for i in range(len(parts)):
        total += parts[i] * parts[i]
    return float(total) / len(bins)
