"""Runs the 16 kHz gammatone filterbank on a stream of any rate."""

import numpy as np

from voxsieve.streaming.arrays import Floats, Units, compiled, copy, row
from voxsieve.streaming.auditory.gammatone import CENTRES_HZ, CHANNELS, HOP, SAMPLE_RATE, Gammatone
from voxsieve.streaming.delay import delay_units
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.interpolation import CUTOFF, interpolate, sinc_kernels
from voxsieve.streaming.spec import Spec

GUIDE_CHANNELS = 4


def gammatone_for(spec: Spec, sample_rate: int) -> Gammatone | Resampled:
    if (spec.sample_rate, spec.hop_samples, spec.window_samples) != (SAMPLE_RATE, HOP, 2 * HOP):
        raise InputError("the gammatone filterbank has 20 ms units every 10 ms, at 16 kHz.")
    hop = sample_rate * HOP // SAMPLE_RATE
    return Gammatone() if hop == HOP else Resampled(hop)


class Resampled:
    """Resamples each frame on the way in and out.

    What the resampler cuts off, such as all above 8 kHz, goes round the filterbank and takes the
    gain of the highest channels below it. So full-band speech stays full-band.
    """

    channels = mask_size = CHANNELS

    def __init__(self, hop_samples: int) -> None:
        self.hop_samples = hop = hop_samples
        self._bank = Gammatone()
        self._inward, self._outward = _FrameResampler(hop, HOP), _FrameResampler(HOP, hop)
        self._round_trip = self._inward.delay_inputs + self._outward.align_to_outputs()
        bank_delay = self._bank.delay_samples // HOP * hop
        self.delay_samples = self._round_trip + bank_delay
        self.frame_size = self._bank.frame_size + hop
        top = np.searchsorted(CENTRES_HZ, CUTOFF * SAMPLE_RATE / 2 * min(hop / HOP, 1))
        self._guide = slice(top - GUIDE_CHANNELS, top)
        self._rise = np.linspace(0, 1, hop, dtype=np.float32)
        inward, outward = self._inward.state_size, self._outward.state_size
        self._analysis = np.cumsum([self._bank.analysis_state_size, inward, outward])
        self.analysis_state_size = int(self._analysis[-1]) + self._round_trip
        self._synthesis = np.cumsum([self._bank.synthesis_state_size, outward, bank_delay, 1])
        self.synthesis_state_size = int(self._synthesis[-1]) + 1

    def analyze(self, frames: Floats, state: Floats) -> Units:
        bank, inward, outward, waiting = np.split(state, self._analysis, axis=1)
        native = self._inward.process(frames, inward)
        beyond = _delayed(frames, waiting) - self._outward.process(native, outward)
        return np.concatenate([self._bank.analyze(native, bank), beyond], axis=2)

    def synthesize(self, units: Units, mask: Floats, state: Floats) -> Floats:
        bank, outward, waiting, *gains = np.split(state, self._synthesis, axis=1)
        speech = self._outward.process(self._bank.synthesize(units, mask, bank), outward)
        # The highest channels are a frame early, and so wait a frame for the rest.
        after = delay_units(mask[..., self._guide].min(axis=2, keepdims=True), gains[0])
        before = delay_units(after, gains[1])
        beyond = _delayed(units[..., self._bank.frame_size :], waiting)
        return np.asarray(speech + beyond * (before + (after - before) * self._rise))


class _FrameResampler:
    def __init__(self, input_hop: int, output_hop: int) -> None:
        self._step, self._output_hop = input_hop / output_hop, output_hop
        self._kernels, self._position = sinc_kernels(self._step), 0.0
        self.delay_inputs = self._kernels.shape[1] // 2
        self.state_size = self._kernels.shape[1] - 1

    def align_to_outputs(self) -> int:
        """Shorten the delay to a whole number of output samples, and return that."""
        outputs, self._position = divmod(self.delay_inputs, self._step)
        return int(outputs)

    def process(self, frames: Floats, state: Floats) -> Floats:
        out = np.empty((*frames.shape[:2], self._output_hop), np.float32)
        _resample(frames, self._kernels, self._position, self._step, state, out)
        return out


@compiled
def _resample(
    frames: Floats, kernels: Floats, position: float, step: float, state: Floats, out: Floats
) -> None:
    line = np.empty(state.shape[1] + frames.shape[2], np.float32)
    for stream in range(frames.shape[1]):
        history = row(state, stream)
        for frame in range(frames.shape[0]):
            copy(history, line)
            copy(frames[frame, stream], line[len(history) :])
            interpolate(line, kernels, position, step, out[frame, stream])
            copy(line[frames.shape[2] :], history)


def _delayed(frames: Floats, state: Floats) -> Floats:
    """Delay by as many samples as the state holds, which may be under a frame."""
    count, streams, hop = frames.shape
    line = np.concatenate([state, frames.swapaxes(0, 1).reshape(streams, -1)], axis=1)
    state[...] = line[:, count * hop :]
    return line[:, : count * hop].reshape(streams, count, hop).swapaxes(0, 1)
