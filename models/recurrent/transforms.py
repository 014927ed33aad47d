"""From a mask to samples and on to spectra, with gradients.

torch's own gradients for the transforms go through complex ones of twice the size, and would take a
quarter of a training step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from voxsieve.models.recurrent.batches import FILTERBANK
from voxsieve.models.recurrent.hearing import WINDOW_SAMPLES
from voxsieve.models.recurrent.network import CHANNELS
from voxsieve.streaming.refining import REACH


class Transforms(nn.Module):
    """Spectra have their real and imaginary parts on the last axis."""

    def __init__(self) -> None:
        super().__init__()
        self.synthesis = nn.Buffer(torch.tensor(FILTERBANK.synthesis_window))
        # Scaled so that the bins add up to the power.
        self.hann = nn.Buffer(torch.hann_window(WINDOW_SAMPLES) / 222)
        self.signs = nn.Buffer(1 - 2.0 * (torch.arange(CHANNELS) % 2))

    def apply_mask(self, units: Tensor, mask: Tensor, floor: float) -> Tensor:
        """Mask all frames but the first, as `Stft` does, or `RefiningStft` if it has more rows."""
        now = units[1:]
        if mask.shape[-1] == CHANNELS:
            return now * (floor + (1 - floor) * mask)[..., None]
        gain, *shares = mask.split(CHANNELS, -1)  # type: ignore[no-untyped-call]
        turn, real, imaginary = (REACH * (share - 0.5) for share in shares)
        (x, y), (last_x, last_y) = now.unbind(-1), (units[:-1] * self.signs[:, None]).unbind(-1)
        refined = [
            x - turn * y + real * last_x - imaginary * last_y,
            y + turn * x + real * last_y + imaginary * last_x,
        ]
        masked: Tensor = floor * now + (1 - floor) * gain[..., None] * torch.stack(refined, -1)
        return masked

    def resynthesize(self, units: Tensor) -> Tensor:
        """The engine's overlap-add, as `(streams, samples)`, less the unfinished last hop."""
        samples: Tensor = _Resynthesis.apply(units, self.synthesis)
        return samples

    def spectra(self, samples: Tensor) -> Tensor:
        """With a window long enough to see between harmonics."""
        parts: Tensor = _Spectra.apply(samples, self.hann)
        return parts


class _Resynthesis(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, units: Tensor, window: Tensor) -> Tensor:
        context.window, hop = window, len(window) // 2
        spectrum = units.clone(memory_format=torch.contiguous_format)
        spectrum[..., ::hop, 1] = 0  # Not every library ignores these, as SciPy does.
        windows = torch.fft.irfft(torch.view_as_complex(spectrum)).mul_(window)
        return _overlap_add(windows.transpose(0, 1))[:, hop:-hop]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        hop = len(context.window) // 2
        windows = functional.pad(gradient, (hop, hop)).unfold(1, 2 * hop, hop).transpose(0, 1)
        spectrum = torch.view_as_real(torch.fft.rfft(windows * (context.window / hop)))
        spectrum[..., ::hop, :] /= 2  # The other bins stand for two frequencies each.
        return spectrum, None


class _Spectra(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, samples: Tensor, window: Tensor) -> Tensor:
        context.length, context.window = samples.shape[1], window
        windows = samples.unfold(1, len(window), len(window) // 2) * window
        return torch.view_as_real(torch.fft.rfft(windows))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        hop = len(context.window) // 2
        spectrum = gradient.clone(memory_format=torch.contiguous_format)
        spectrum[..., ::hop, 0] *= 2
        spectrum[..., ::hop, 1] = 0
        windows = torch.fft.irfft(torch.view_as_complex(spectrum)).mul_(context.window * hop)
        samples = _overlap_add(windows)
        return functional.pad(samples, (0, context.length - samples.shape[1])), None


def _overlap_add(windows: Tensor) -> Tensor:
    """Add `(streams, frames, window)` at half overlap."""
    first, second = windows.chunk(2, -1)
    total = functional.pad(first, (0, 0, 0, 1))
    total[:, 1:] += second
    return total.flatten(1)
