"""The Muon optimiser: momentum, with each matrix's update made nearly orthogonal.

In a few hundred steps it gains a dB on Adam here. torch's own works in bfloat16, which most
processors only emulate.
"""

from collections.abc import Iterable

import torch

MOMENTUM = 0.9
DECAY = 0.1
ROUNDS = 4
QUINTIC = (3.4445, -4.775, 2.0315)  # Drives every singular value quickly to about 1.
ADAM_RMS = 0.2  # Updates are as large as Adam's, so that both can share a learning rate.


def orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """By Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    first, third, fifth = QUINTIC
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-12)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        powers = torch.addmm(gram, gram, gram, beta=third, alpha=fifth)
        matrix = torch.addmm(matrix, powers, matrix, beta=first)
    return matrix


class Muon:
    def __init__(self, matrices: Iterable[torch.Tensor]) -> None:
        self._momenta = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    def step(self, learning_rate: float) -> None:
        with torch.no_grad():
            for matrix, momentum in self._momenta:
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                update = orthogonalize(matrix.grad.lerp(momentum, MOMENTUM))
                size = learning_rate * ADAM_RMS * max(matrix.shape) ** 0.5
                matrix.mul_(1 - learning_rate * DECAY).sub_(update, alpha=size)
