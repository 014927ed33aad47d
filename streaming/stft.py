"""A short-time Fourier filterbank that keeps its state, at any sample rate."""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled_brief, copy, row
from voxsieve.streaming.fourier import irfft, rfft
from voxsieve.streaming.highband import HighBand
from voxsieve.streaming.offset import OFFSET_STATE_SIZE, remove_offset
from voxsieve.streaming.spec import Spec


class Stft:
    """Square-root Hann analysis, and synthesis by overlap-add.

    The window lasts as long at every rate, so a bin has the same frequency at every rate and no
    resampler is needed. Where the hop is not a whole number of samples it is rounded down, which
    shifts the bins by less than the difference between two voices.
    """

    def __init__(self, spec: Spec, sample_rate: int) -> None:
        self.hop_samples = sample_rate * spec.hop_samples // spec.sample_rate
        self.channels = self.mask_size = spec.window_samples // 2 + 1
        hops = spec.window_samples // spec.hop_samples
        size = self.hop_samples * hops
        bins = size // 2 + 1
        window = np.sin(np.pi * (np.arange(size) + 0.5) / size)
        self.analysis_window = window.astype(np.float32)
        self.synthesis_window = (window * 2 / hops).astype(np.float32)
        self._high_band = HighBand(self.channels, bins) if bins > self.channels else None
        self.delay_samples = size - self.hop_samples
        self.frame_size = 2 * bins
        self.analysis_state_size = OFFSET_STATE_SIZE + self.delay_samples
        self.synthesis_state_size = self.delay_samples
        if self._high_band:
            self.synthesis_state_size += self._high_band.state_size

    def analyze(self, frames: Floats, state: Floats) -> Units:
        """Turn `(frames, streams, hop)` samples into `(frames, streams, bins)` spectra."""
        windows = np.empty((*frames.shape[:2], len(self.analysis_window)), np.float32)
        _window(frames, self.analysis_window, state, windows)
        return rfft(windows)

    def synthesize(self, units: Units, mask: Floats, state: Floats) -> Floats:
        """Apply a `(frames, streams, channels)` mask to `units`, in place, and return samples."""
        _apply_mask(units, mask)
        if self._high_band:
            self._high_band.apply(units, mask, state[:, self.delay_samples :])
        windows = irfft(units)
        frames = np.empty((*units.shape[:2], self.hop_samples), np.float32)
        _overlap_add(windows, self.synthesis_window, state, frames)
        return frames


@compiled_brief
def _window(frames: Floats, window: Floats, state: Floats, windows: Floats) -> None:
    hop = frames.shape[2]
    kept = len(window) - hop
    for stream in range(frames.shape[1]):
        own = row(state, stream)
        offset, history = own[:OFFSET_STATE_SIZE], own[OFFSET_STATE_SIZE:]
        for frame in range(frames.shape[0]):
            out = windows[frame, stream]
            copy(history, out)
            remove_offset(frames[frame, stream], offset, out[kept:])
            copy(out[hop:], history)
            for i in range(len(window)):
                out[i] *= window[i]


@compiled_brief
def _apply_mask(units: Units, mask: Floats) -> None:
    for frame in range(units.shape[0]):
        for stream in range(units.shape[1]):
            spectrum, gains = units[frame, stream].view(np.float32), mask[frame, stream]
            for i in range(min(units.shape[2], len(gains))):
                spectrum[2 * i] *= gains[i]
                spectrum[2 * i + 1] *= gains[i]


@compiled_brief
def _overlap_add(windows: Floats, window: Floats, state: Floats, frames: Floats) -> None:
    hop = frames.shape[2]
    for stream in range(frames.shape[1]):
        tail = row(state, stream)[: len(window) - hop]
        for frame in range(frames.shape[0]):
            total = windows[frame, stream]
            for i in range(len(window)):
                total[i] *= window[i]
            for i in range(len(tail)):
                total[i] += tail[i]
            copy(total[:hop], frames[frame, stream])
            copy(total[hop:], tail)
