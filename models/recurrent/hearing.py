"""What an error costs a listener: in quality, after ITU-T P.862 (PESQ), and in words, after STOI.

These versions are differentiable, assume aligned signals, and take their tables from formulas.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxsieve.models.corpus import SAMPLE_RATE

WINDOW_SAMPLES = 512
BANDS = 48
LISTENING_LEVEL = 10**9.4  # Speech at about 94 dB above the threshold of hearing.
SYLLABLE_FRAMES = 20
ENVELOPE_FRAMES = 24
LARGEST_DISTURBANCE = 45
HEARING_THRESHOLD_DB = {31: 64, 62: 48, 125: 31, 250: 13, 500: 0, 1000: -4, 3000: -6, 8000: -3}


def _bark_bands() -> list[Tensor]:
    """The matrix from bins to bands, and each band's width, threshold and loudness exponent."""
    bins = np.arange(WINDOW_SAMPLES // 2 + 1)
    borders_hz = (np.arange(len(bins) + 1) - 0.5) * SAMPLE_RATE / WINDOW_SAMPLES
    bark = 13 * np.arctan(0.00076 * borders_hz) + 3.5 * np.arctan((borders_hz / 7500) ** 2)
    share = np.linspace(0, 1, BANDS + 1)
    wanted = bark[1] + (bark[-1] - bark[1]) * (0.7 * share + 0.3 * share**2)
    edges = np.unique(np.abs(bark[:, None] - wanted).argmin(axis=0))
    low, high = edges[:-1], edges[1:]
    widths = bark[high] - bark[low]
    member = (bins[:, None] >= low) & (bins[:, None] < high)
    bass = (bins[:, None] * SAMPLE_RATE / WINDOW_SAMPLES / 100) ** 4  # Cut below 100 Hz.
    matrix = member * bass / (1 + bass) * np.minimum(1, 0.33 / widths)
    threshold_db = np.interp(
        np.log((borders_hz[low] + borders_hz[high]) / 2),
        np.log(list(HEARING_THRESHOLD_DB)),
        list(HEARING_THRESHOLD_DB.values()),
    )
    exponent = 0.23 * np.clip(6 / ((bark[low] + bark[high]) / 2 + 2), 1, 2) ** 0.15
    tables = (matrix, widths, 10 ** (threshold_db / 10), exponent)
    return [torch.tensor(table, dtype=torch.float32) for table in tables]


_TO_BANDS, _WIDTHS, _THRESHOLD, _EXPONENT = _bark_bands()
_HZ = torch.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)[:, None]
_TO_THIRD_OCTAVES = (torch.round(3 * torch.log2(_HZ / 150)) == torch.arange(15)).float()


def disturbance(estimate: Tensor, speech: Tensor, speech_level: Tensor) -> Tensor:
    """Points of raw PESQ that each stream loses, from `(streams, frames, bins)` powers."""
    scale = LISTENING_LEVEL / speech_level[:, None, None]
    heard, wanted = estimate @ _TO_BANDS * scale, speech @ _TO_BANDS * scale
    # Listeners forgive changes of gain, within limits.
    gain = (_audible(wanted) + 5e3) / (_audible(heard) + 5e3)
    gain = 0.8 * gain + 0.2 * torch.cat([gain[:, :1], gain[:, :-1]], 1)
    heard = heard * gain.clamp(3e-4, 5)[..., None]

    loud, right = _loudness(heard), _loudness(wanted)
    unmasked = ((loud - right).abs() - 0.25 * torch.minimum(loud, right)).relu() * _WIDTHS
    any_change = ((unmasked.square().sum(-1) + 1e-8) * _WIDTHS.sum()).sqrt()
    # Something added disturbs more than something missing.
    excess = torch.exp(1.2 * torch.log((heard + 50) / (wanted + 50))).clamp(max=12)
    added = (unmasked * excess * (excess / 2 - 1).clamp(0, 1)).sum(-1)

    frames = torch.stack([any_change, added]) / ((_audible(wanted) + 1e5) / 1e7) ** 0.04
    frames = torch.minimum(frames, 0.9 * LARGEST_DISTURBANCE + 0.1 * frames)  # Keeps a gradient.
    # The worst moment of a syllable sets its quality.
    syllables = (frames**6).unfold(-1, SYLLABLE_FRAMES, SYLLABLE_FRAMES // 2).mean(-1)
    any_change, added = ((syllables + 1e-6) ** (1 / 3)).mean(-1).sqrt()
    points: Tensor = 0.1 * any_change + 0.0309 * added
    return points


def envelope_mismatch(estimate: Tensor, speech: Tensor) -> Tensor:
    """One minus the correlation of third-octave envelopes, where speech of unit power is active."""

    def stretches(values: Tensor) -> Tensor:
        return values.unfold(-1, ENVELOPE_FRAMES, ENVELOPE_FRAMES // 4)

    heard, wanted = (
        stretches((power @ _TO_THIRD_OCTAVES + 1e-7).sqrt().mT) for power in (estimate, speech)
    )
    heard = heard * (wanted.norm(dim=-1, keepdim=True) / heard.norm(dim=-1, keepdim=True))
    heard = torch.minimum(heard, 6.6 * wanted)  # A band that is drowned can get no worse.
    heard, wanted = (values - values.mean(-1, keepdim=True) for values in (heard, wanted))
    mismatch = 1 - functional.cosine_similarity(heard, wanted, dim=-1, eps=1e-4)
    active = stretches((speech.sum(-1) > 1e-3).float()).mean(-1)
    return (mismatch.mean(1) * active.square()).mean()


def _audible(bands: Tensor) -> Tensor:
    return (bands * (bands > _THRESHOLD)).sum(-1)


def _loudness(bands: Tensor) -> Tensor:
    """Zwicker's law, in sone."""
    growth = torch.exp(_EXPONENT * torch.log(0.5 + 0.5 * bands / _THRESHOLD))
    return (0.1866 * (2 * _THRESHOLD) ** _EXPONENT * (growth - 1)).relu()
