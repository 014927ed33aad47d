"""The paper's second baseline: the deep recurrent network of Huang et al. (2014).

Three layers of 1,000 rectified units, the middle one recurrent, predict both spectra. Their ratio
masks the mixture inside the loss, which also rewards distance from the other source.
"""

import numpy as np
import torch
from trials import spectrogram

WIDTH, BINS = 1000, 513
STEPS, BATCH, FRAMES = 300, 24, 16
LEARNING_RATE = 1e-3
DISCRIMINATION = 0.05


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(BINS, WIDTH)
        self.second = torch.nn.RNN(WIDTH, WIDTH, nonlinearity="relu", batch_first=True)
        self.third = torch.nn.Linear(WIDTH, WIDTH)
        self.out = torch.nn.Linear(WIDTH, 2 * BINS)

    def forward(self, magnitudes):
        hidden, _ = self.second(self.first(torch.log1p(magnitudes / 4) - 0.5).relu())
        first, second = self.out(self.third(hidden).relu()).abs().chunk(2, dim=-1)
        return first / (first + second + 1e-8)


def learn(first, second):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    network = Network()
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.1)
    spectra = [torch.from_numpy(spectrogram(source / 2**0.5)) for source in (first, second)]
    for _ in range(STEPS):
        one, other = (
            own[torch.randint(len(own) - FRAMES, (BATCH, 1)) + torch.arange(FRAMES)]
            for own in spectra
        )
        mixture, one, other = (one + other).abs(), one.abs(), other.abs()
        found = network(mixture) * mixture
        near, far = (
            ((found - own) ** 2 + (mixture - found - rest) ** 2).mean()
            for own, rest in ((one, other), (other, one))
        )
        optimiser.zero_grad()
        (near - DISCRIMINATION * far).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        schedule.step()
    torch.set_flush_denormal(False)
    return network


@torch.no_grad()
def soft_mask(network, mixture):
    magnitudes = np.abs(spectrogram(mixture / mixture.std()))
    return network(torch.from_numpy(magnitudes)[None])[0].numpy()
