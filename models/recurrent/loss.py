"""What training minimises, measured on the audio that a user would hear."""

import torch
from torch import Tensor
from torch.nn import functional

from voxsieve.models.recurrent.hearing import disturbance, envelope_mismatch
from voxsieve.models.recurrent.network import SPEC
from voxsieve.models.recurrent.transforms import resynthesize, spectra
from voxsieve.streaming.shaping import floor_for

# Speech has unit power throughout, so these levels are relative to it.
FAINTEST_POWER = 1e-6  # In one bin. Going quieter than this earns nothing.
FAINTEST_ERROR = 1e-3
FAINTEST_PAUSE = 3e-5
VOICE_POWER = 10**-2.6
VOICE_BINS = slice(11, 104)  # 350 to 3,250 Hz, where PESQ measures the level of speech.
HELD_FRAMES = 8  # Speech counts as present over gaps this short, such as those inside words.
COMPRESSION = 0.3
WEIGHTS = {
    "size": 123.0,
    "lost": 60.0,
    "pauses": 0.3,
    "phase": 74.0,
    "hearing": 0.8,
    "envelopes": 6.0,
    "snr": 0.15,
    "voice": 0.7,
}


def listen(units: Tensor, mask: Tensor) -> Tensor:
    """The samples that the engine would give at the default strength."""
    floor = floor_for(SPEC.max_reduction_db)
    return resynthesize(units, floor + (1 - floor) * mask)


def total_loss(estimate: Tensor, speech: Tensor, logit: Tensor, voice: Tensor) -> Tensor:
    """Compare samples with the speech, and the logit of speech with where it is."""
    speech = speech[:, : estimate.shape[1]]
    terms = _compare_spectra(*spectra(estimate), *spectra(speech))
    terms["snr"] = 10 * ((estimate - speech).square().mean(1) + FAINTEST_ERROR).log10().mean()
    terms["voice"] = functional.binary_cross_entropy_with_logits(logit, voice)
    return torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum()


def voice_activity(speech: Tensor) -> Tensor:
    """One where the talker is heard. Shaped (frames, streams)."""
    hop = SPEC.hop_samples
    blocks = speech.reshape(len(speech), -1, hop) * torch.hann_window(hop)
    # From 200 Hz up, since many a clean recording rumbles on through its pauses.
    powers = torch.fft.rfft(blocks, norm="forward")[..., 2:].abs().square().sum(-1)
    heard = powers > VOICE_POWER * 3 / 16  # The window and the one-sided spectrum keep this share.
    padded = functional.pad(heard.float(), (HELD_FRAMES, 0))
    return functional.max_pool1d(padded, HELD_FRAMES + 1, stride=1).T


def _compare_spectra(x: Tensor, y: Tensor, true_x: Tensor, true_y: Tensor) -> dict[str, Tensor]:
    power, true_power = x * x + y * y, true_x * true_x + true_y * true_y
    log, true_log = torch.log(power + FAINTEST_POWER), torch.log(true_power + FAINTEST_POWER)
    size, true_size = torch.exp(COMPRESSION / 2 * log), torch.exp(COMPRESSION / 2 * true_log)
    cosine = (x * true_x + y * true_y) * torch.exp(-0.5 * (log + true_log))
    # The scene's level counts too, or a stretch of pause would be turned up to the level of speech.
    level = 0.2 + 0.5 * true_power[..., VOICE_BINS].sum(-1).mean(-1)
    frames, true_frames = (p[..., VOICE_BINS.start :].sum(-1) for p in (power, true_power))
    left = torch.log((frames + FAINTEST_PAUSE) / (true_frames + FAINTEST_PAUSE)).relu()
    return {
        "size": (true_size - size).square().mean(),
        "lost": (true_size - size).relu().square().mean(),  # It costs more than noise left in,
        "pauses": (left * (true_frames < VOICE_POWER)).mean(),  # except where nothing masks that.
        "phase": (size * true_size * (1 - cosine)).mean(),
        "hearing": disturbance(power, true_power, level).mean(),
        "envelopes": envelope_mismatch(power, true_power),
    }
