"""From masked units to samples and on to spectra, with gradients.

torch's own gradients for these go through complex transforms of twice the size, and would take a
quarter of a training step.
"""

from typing import Any

import scipy.fft
import torch
from torch import Tensor
from torch.nn import functional

from voxsieve.models.recurrent.batches import FILTERBANK
from voxsieve.models.recurrent.hearing import WINDOW_SAMPLES

_SYNTHESIS = torch.from_numpy(FILTERBANK.synthesis_window)
_HANN = torch.hann_window(WINDOW_SAMPLES) / 222  # Scaled so that the bins add up to the power.


def resynthesize(real: Tensor, imaginary: Tensor) -> Tensor:
    """The engine's overlap-add of units, as `(streams, samples)`, less the unfinished last hop."""
    samples: Tensor = _Resynthesis.apply(real, imaginary)
    return samples


def spectra(samples: Tensor) -> tuple[Tensor, Tensor]:
    """Real and imaginary parts, with a window long enough to see between harmonics."""
    parts: tuple[Tensor, Tensor] = _Spectra.apply(samples)
    return parts


class _Resynthesis(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, real: Tensor, imaginary: Tensor) -> Tensor:
        windows = torch.from_numpy(scipy.fft.irfft(torch.complex(real, imaginary).numpy()))
        hop = FILTERBANK.hop_samples
        return _overlap_add(windows.mul_(_SYNTHESIS).transpose(0, 1))[:, hop:-hop]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        hop = FILTERBANK.hop_samples
        windows = functional.pad(gradient, (hop, hop)).unfold(1, 2 * hop, hop).transpose(0, 1)
        spectrum = torch.from_numpy(scipy.fft.rfft((windows * (_SYNTHESIS / hop)).numpy()))
        spectrum[..., [0, -1]] /= 2  # The other bins stand for two frequencies each.
        return spectrum.real.contiguous(), spectrum.imag.contiguous()


class _Spectra(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, samples: Tensor) -> tuple[Tensor, Tensor]:
        context.length = samples.shape[1]
        spectrum = torch.fft.rfft(samples.unfold(1, WINDOW_SAMPLES, WINDOW_SAMPLES // 2) * _HANN)
        return spectrum.real.contiguous(), spectrum.imag.contiguous()

    @staticmethod
    def backward(context: Any, real: Tensor, imaginary: Tensor) -> Tensor:
        spectrum = torch.complex(real, imaginary)
        spectrum[..., [0, -1]] *= 2
        gradient = _overlap_add(torch.fft.irfft(spectrum).mul_(_HANN * (WINDOW_SAMPLES / 2)))
        return functional.pad(gradient, (0, context.length - gradient.shape[1]))


def _overlap_add(windows: Tensor) -> Tensor:
    """Add `(streams, frames, window)` at half overlap."""
    first, second = windows.chunk(2, -1)
    total = functional.pad(first, (0, 0, 0, 1))
    total[:, 1:] += second
    return total.flatten(1)
