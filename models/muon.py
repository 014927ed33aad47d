"""Muon (Jordan et al., 2024): momentum, made orthogonal before each step.

torch's own works in bfloat16 alone, which takes seconds a step on a processor that lacks it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

STEP_SIZE = 0.2  # The root mean square of a step at a rate of one, about as in AdamW.
A, B, C = 3.4445, -4.7750, 2.0315  # A quintic that drives every singular value towards one.


class Muon(torch.optim.Optimizer):
    def __init__(
        self,
        matrices: Sequence[Tensor],
        weight_decay: float,
        precision: torch.dtype,
        momentum: float = 0.95,
        iterations: int = 5,
    ) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._weight_decay, self._precision = weight_decay, precision
        self._momentum, self._iterations = momentum, iterations

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            gradients = torch.stack([matrix.grad for matrix in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - self._momentum)
            ahead = gradients.lerp_(momentum, self._momentum).to(self._precision)
            steps = orthogonalize(ahead, self._iterations).float()
            torch._foreach_mul_(matrices, 1 - group["lr"] * self._weight_decay)
            size = group["lr"] * STEP_SIZE * max(shape) ** 0.5
            torch._foreach_add_(matrices, steps.unbind(), alpha=-size)


def orthogonalize(matrices: Tensor, iterations: int) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT, iterations).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(iterations):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=B, alpha=C), matrices, beta=A)
    return matrices
