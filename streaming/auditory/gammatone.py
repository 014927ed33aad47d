"""64 gammatone filters that keep their state, and the way back from their masked responses."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats, Units, compiled, copy, row
from voxsieve.streaming.offset import OFFSET_STATE_SIZE, remove_offset

SAMPLE_RATE, HOP, CHANNELS = 16_000, 160, 64
LOWEST_HZ, HIGHEST_HZ = 50, 8_000
ORDER = 4
BANDWIDTH_ERBS = 1.019  # Gives a fourth-order filter the bandwidth of the ear's.
FILTER_STATE_ROWS = 2 * ORDER
ALIGNMENT_SAMPLES = HOP  # Above 200 Hz, every filter's response peaks within this time.
SLOW_CHANNELS = 8  # Below that, which no delay this short can align.
STIFFNESS = 0.8  # Keeps neighbours from cancelling each other, which a mask would undo.
RINGING_FRAMES = 2  # After this much digital silence the filters are silent too.


def erb_number(hz: float) -> float:
    """The place on the ear's frequency scale, after Glasberg and Moore."""
    return float(21.4 * np.log10(1 + 0.00437 * hz))


_PLACES = np.linspace(erb_number(LOWEST_HZ), erb_number(HIGHEST_HZ), CHANNELS)
CENTRES_HZ = (10 ** (_PLACES / 21.4) - 1) / 0.00437


class Design(NamedTuple):
    filters: Floats  # For each channel: the pole and the output's weight, real and imaginary.
    gains: Floats  # In resynthesis.
    delays: NDArray[np.int64]  # In resynthesis.


@cache
def design() -> Design:
    """Each filter is four equal complex poles, with a gain of one at its centre.

    A delay and a phase for each channel line up the peaks of all responses. Least squares then
    trims the phases and gains until the channels add up to a pure delay.
    """
    widths_hz = BANDWIDTH_ERBS * 24.7 * (1 + 0.00437 * CENTRES_HZ)
    poles = np.exp(2 * np.pi * (1j * CENTRES_HZ - widths_hz) / SAMPLE_RATE)
    peaks = np.minimum(np.round((ORDER - 1) / -np.log(abs(poles))), ALIGNMENT_SAMPLES).astype(int)

    def responses(hz: NDArray[np.float64]) -> NDArray[np.complex128]:
        """Of the filters' real and imaginary outputs, each advanced by its peak."""
        back = np.exp(-2j * np.pi * hz[:, None] / SAMPLE_RATE)
        own, mirror = ((1 - abs(poles)) / (1 - p * back) for p in (poles, poles.conj()))
        own, mirror = own**ORDER * back**-peaks, mirror**ORDER * back**-peaks
        return np.stack([own + mirror, 1j * (own - mirror)], axis=1)

    hz = np.interp(np.arange(0, CHANNELS - 0.99, 0.125), np.arange(CHANNELS), CENTRES_HZ)
    basis = responses(hz).reshape(len(hz), -1)
    turns = np.exp(-1j * np.angle(poles) * peaks)
    aligned = np.concatenate([turns.real, turns.imag])
    aligned /= np.median((basis @ aligned).real)
    normal = (basis.conj().T @ basis).real + STIFFNESS * np.eye(2 * CHANNELS)
    trim = np.linalg.solve(normal, (basis.conj().T @ (1 - basis @ aligned)).real)
    weights = (aligned + trim).reshape(2, CHANNELS)
    gains = abs(np.einsum("cpc,pc->c", responses(CENTRES_HZ), weights))
    outputs = weights * 2 * (1 - abs(poles)) ** ORDER / gains
    filters = np.array([poles.real, poles.imag, *outputs], np.float32)
    return Design(filters, gains.astype(np.float32), ALIGNMENT_SAMPLES - peaks)


def unpack(units: Units) -> tuple[Floats, Floats]:
    """The newest 10 ms of units: `(..., hop, channels)` responses and `(..., hop)` samples."""
    responses = units[..., : HOP * CHANNELS].reshape(*units.shape[:-1], HOP, CHANNELS)
    return responses, units[..., HOP * CHANNELS : HOP * (CHANNELS + 1)]


class Gammatone:
    """The filterbank at 16 kHz. A unit is one channel in the latest two frames."""

    hop_samples, channels, mask_size = HOP, CHANNELS, CHANNELS
    delay_samples = HOP + ALIGNMENT_SAMPLES
    frame_size = HOP * (CHANNELS + 1)
    analysis_state_size = OFFSET_STATE_SIZE + 1 + FILTER_STATE_ROWS * CHANNELS
    synthesis_state_size = frame_size + CHANNELS + 2 * ALIGNMENT_SAMPLES

    def analyze(self, frames: Floats, state: Floats) -> Units:
        """Turn `(frames, streams, hop)` samples into units, which `unpack` opens."""
        units = np.empty((*frames.shape[:2], self.frame_size), np.float32)
        _analyze(frames, design().filters, state, units)
        return units

    def synthesize(self, units: Units, mask: Floats, state: Floats) -> Floats:
        """Overlap-add the masked units under raised cosines, and add up the aligned channels.

        What their sum gets wrong in the deep bass is put right as far as all slow channels are
        kept, so that a mask of ones is exact.
        """
        frames = np.empty((*units.shape[:2], HOP), np.float32)
        _synthesize(units, mask, design().gains, design().delays, state, frames)
        return frames


@compiled
def filter_sample(sample: float, filters: Floats, state: Floats, out: Floats) -> None:
    """Move all filters on by one sample. The state is `(FILTER_STATE_ROWS, channels)`."""
    for channel in range(CHANNELS):
        real, imaginary = np.float32(sample), np.float32(0)
        cosine, sine = filters[0, channel], filters[1, channel]
        for stage in range(ORDER):
            first, second = state[2 * stage, channel], state[2 * stage + 1, channel]
            real += cosine * first - sine * second
            imaginary += sine * first + cosine * second
            state[2 * stage, channel], state[2 * stage + 1, channel] = real, imaginary
        out[channel] = filters[2, channel] * real - filters[3, channel] * imaginary


@compiled
def _analyze(frames: Floats, filters: Floats, state: Floats, units: Floats) -> None:
    for stream in range(frames.shape[1]):
        own = row(state, stream)
        offset, silent_frames = own[:OFFSET_STATE_SIZE], own[OFFSET_STATE_SIZE:]
        poles = own[OFFSET_STATE_SIZE + 1 :].reshape(FILTER_STATE_ROWS, CHANNELS)
        for frame in range(frames.shape[0]):
            responses = units[frame, stream, : HOP * CHANNELS].reshape(HOP, CHANNELS)
            samples = units[frame, stream, HOP * CHANNELS :]
            remove_offset(frames[frame, stream], offset, samples)
            silent_frames[0] = 0 if samples.any() else silent_frames[0] + 1
            if silent_frames[0] > RINGING_FRAMES:
                poles[:] = 0
            for i in range(HOP):
                filter_sample(samples[i], filters, poles, responses[i])


_RISE = (np.sin(np.pi / 2 * (np.arange(HOP) + 0.5) / HOP) ** 2).astype(np.float32)


@compiled
def _synthesize(
    units: Floats,
    mask: Floats,
    gains: Floats,
    delays: NDArray[np.int64],
    state: Floats,
    frames: Floats,
) -> None:
    size = HOP * (CHANNELS + 1)
    sums = np.empty((2, HOP + ALIGNMENT_SAMPLES), np.float32)
    kept, missing = sums[0], sums[1]
    for stream in range(units.shape[1]):
        own = row(state, stream)
        held, before = own[:size], own[size : size + CHANNELS]
        tails = own[size + CHANNELS :].reshape(2, ALIGNMENT_SAMPLES)
        for frame in range(units.shape[0]):
            after = mask[frame, stream]
            sums[:] = 0
            copy(tails[0], kept)
            copy(tails[1], missing)
            copy(held[HOP * CHANNELS :], missing[ALIGNMENT_SAMPLES:])
            for channel in range(CHANNELS):
                start, change = before[channel], after[channel] - before[channel]
                own_kept, own_missing = kept[delays[channel] :], missing[delays[channel] :]
                for i in range(HOP):
                    response = held[i * CHANNELS + channel] * gains[channel]
                    own_kept[i] += response * (start + change * _RISE[i])
                    own_missing[i] -= response
            start = before[:SLOW_CHANNELS].min()
            change = after[:SLOW_CHANNELS].min() - start
            for i in range(HOP):
                frames[frame, stream, i] = kept[i] + missing[i] * (start + change * _RISE[i])
            copy(kept[HOP:], tails[0])
            copy(missing[HOP:], tails[1])
            copy(units[frame, stream, :size], held)
            copy(after, before)
