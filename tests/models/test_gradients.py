"""The hand-written gradients and optimiser, against torch's own on the plain formulas."""

import pytest
import torch

from voxsieve.models.muon import Muon
from voxsieve.models.recurrent.recurrence import blend_over_time
from voxsieve.models.recurrent.transforms import resynthesize, spectra


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_same_with_gradients(ours, plain, inputs):
    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(plain)
    gradients = [torch.autograd.grad(result, inputs, direction) for result in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_recurrence():
    keep, fresh = torch.rand(9, 3, 5, requires_grad=True), torch.randn(9, 3, 5, requires_grad=True)
    memories = [torch.randn(3, 5)]
    for share, value in zip(keep, fresh, strict=True):
        memories.append(share * memories[-1] + (1 - share) * value)
    ours = blend_over_time(keep, fresh, memories[0])
    assert_same_with_gradients(ours, torch.stack(memories[1:]), [keep, fresh])


def test_resynthesis():
    units, mask = torch.fft.rfft(torch.randn(7, 2, 320)), torch.rand(7, 2, 161, requires_grad=True)
    window = torch.signal.windows.cosine(320)
    plain = torch.istft((units * mask).permute(1, 2, 0), 320, 160, window=window)
    assert_same_with_gradients(resynthesize(units.real * mask, units.imag * mask), plain, [mask])


def test_spectra():
    samples, window = torch.randn(2, 2000, requires_grad=True), torch.hann_window(512) / 222
    plain = torch.stft(samples, 512, 256, window=window, center=False, return_complex=True).mT
    ours = torch.stack(spectra(samples), -1)
    assert_same_with_gradients(ours, torch.view_as_real(plain), [samples])


def test_muon():
    ours, theirs = ([torch.ones(shape) for shape in [(8, 20), (12, 6), (8, 20)]] for _ in range(2))
    optimizers = [
        Muon(ours, 0.05, torch.float32),
        torch.optim.Muon(theirs, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 1.0
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.06, rtol=0)  # Theirs rounds to bfloat16.
