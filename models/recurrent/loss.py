"""What training minimises, measured on the audio that a user would hear."""

import torch
from torch import Tensor
from torch.nn import functional

from voxsieve.models.recurrent.hearing import disturbance, envelope_mismatch
from voxsieve.models.recurrent.network import CHANNELS, SPEC
from voxsieve.models.recurrent.transforms import resynthesize, spectra
from voxsieve.streaming.refining import REACH
from voxsieve.streaming.shaping import floor_for

# Speech has unit power throughout, so these levels are relative to it.
FAINTEST_POWER = 1e-6  # In one bin. Going quieter than this earns nothing.
VOICE_POWER = 10**-2.6
VOICE_BINS = slice(11, 104)  # 350 to 3,250 Hz, where PESQ measures the level of speech.
HELD_FRAMES = 8  # Speech counts as present over gaps this short, such as those inside words.
COMPRESSION = 0.3
PHASE_SHARE = 0.3
WEIGHTS = {"spectrum": 123.0, "hearing": 0.65, "envelopes": 3.5, "snr": 0.03, "voice": 0.2}

_SIGNS = 1.0 - 2 * (torch.arange(CHANNELS) % 2)


def listen(units: Tensor, mask: Tensor) -> Tensor:
    """The samples that the engine would give at the default strength."""
    floor = floor_for(SPEC.max_reduction_db)
    x, y = units.real.contiguous(), units.imag.contiguous()
    gains, *others = torch.split(mask, CHANNELS, -1)
    refined = _refine(x, y, *others) if others else (x, y)
    gains = (1 - floor) * gains
    return resynthesize(floor * x + gains * refined[0], floor * y + gains * refined[1])


def _refine(x: Tensor, y: Tensor, *rows: Tensor) -> tuple[Tensor, Tensor]:
    """As `RefiningStft` does, to real and imaginary parts. The first frame has no last one."""
    turn, real, imaginary = (REACH * (row - 0.5) for row in rows)
    last_x, last_y = (functional.pad(part[:-1], (0, 0, 0, 0, 1, 0)) * _SIGNS for part in (x, y))
    return (
        x - turn * y + real * last_x - imaginary * last_y,
        y + turn * x + real * last_y + imaginary * last_x,
    )


def total_loss(
    estimate: Tensor, speech: Tensor, voice_logit: Tensor, voice: Tensor, weights: dict[str, float]
) -> Tensor:
    """Compare samples with the speech, and the logit of speech with where it is."""
    speech = speech[:, : estimate.shape[1]]
    guess, truth = spectra(estimate), spectra(speech)
    guess_power, truth_power = power(guess), power(truth)
    # The scene's level counts too, or a stretch of pause would be turned up to the level of speech.
    level = 0.2 + 0.5 * truth_power[..., VOICE_BINS].sum(-1).mean(-1)
    terms = {
        "spectrum": _compressed_distance(guess, truth, guess_power, truth_power),
        "hearing": disturbance(guess_power, truth_power, level).mean(),
        "envelopes": envelope_mismatch(guess_power, truth_power),
        "snr": 10 * torch.log10((estimate - speech).square().mean(1) + 1e-3).mean(),
        "voice": functional.binary_cross_entropy_with_logits(voice_logit, voice),
    }
    return torch.stack([weights[name] * term for name, term in terms.items()]).sum()


def power(parts: tuple[Tensor, Tensor]) -> Tensor:
    return parts[0] * parts[0] + parts[1] * parts[1]


def _compressed_distance(
    guess: tuple[Tensor, Tensor],
    truth: tuple[Tensor, Tensor],
    guess_power: Tensor,
    truth_power: Tensor,
) -> Tensor:
    """Squared distance between compressed spectra: all of the magnitude's, part of the phase's."""
    guess_log, truth_log = (torch.log(p + FAINTEST_POWER) for p in (guess_power, truth_power))
    guess_size, truth_size = (torch.exp(COMPRESSION / 2 * log) for log in (guess_log, truth_log))
    cosine = (guess[0] * truth[0] + guess[1] * truth[1]) * torch.exp(-0.5 * (guess_log + truth_log))
    phase = (guess_size * truth_size * (1 - cosine)).mean()
    return functional.mse_loss(guess_size, truth_size) + 2 * PHASE_SHARE * phase


def voice_activity(speech: Tensor) -> Tensor:
    """One where the talker is heard. Shaped (frames, streams)."""
    hop = SPEC.hop_samples
    blocks = speech.reshape(len(speech), -1, hop) * torch.hann_window(hop)
    # From 200 Hz up, since many a clean recording rumbles on through its pauses.
    powers = torch.fft.rfft(blocks, norm="forward")[..., 2:].abs().square().sum(-1)
    heard = powers > VOICE_POWER * 3 / 16  # The window and the one-sided spectrum keep this share.
    padded = functional.pad(heard.float(), (HELD_FRAMES, 0))
    return functional.max_pool1d(padded, HELD_FRAMES + 1, stride=1).T
