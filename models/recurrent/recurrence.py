"""The loop over time and its gradient, compiled, since torch would take a call for each frame."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from voxsieve.streaming.arrays import Floats, compiled


def blend_over_time(keep: Tensor, fresh: Tensor, start: Tensor) -> Tensor:
    """Return `memory[t] = keep[t] * memory[t - 1] + (1 - keep[t]) * fresh[t]` from `start` on."""
    memory: Tensor = _Blend.apply(keep, fresh, start)
    return memory


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, keep: Tensor, fresh: Tensor, start: Tensor) -> Tensor:
        memory = torch.empty(len(keep) + 1, *start.shape)
        memory[0] = start
        _forward(_flat(keep), _flat(fresh), _flat(memory))
        context.save_for_backward(keep, fresh, memory)
        return memory[1:]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        to_keep, to_fresh = torch.empty(gradient.shape), torch.empty(gradient.shape)
        _backward(*map(_flat, (*context.saved_tensors, gradient, to_keep, to_fresh)))
        return to_keep, to_fresh, None


def _flat(values: Tensor) -> Floats:
    return values.detach().contiguous().numpy().reshape(len(values), -1)


@compiled
def _forward(keep: Floats, fresh: Floats, memory: Floats) -> None:
    for t in range(len(keep)):
        for i in range(keep.shape[1]):
            memory[t + 1, i] = fresh[t, i] + keep[t, i] * (memory[t, i] - fresh[t, i])


@compiled
def _backward(
    keep: Floats, fresh: Floats, memory: Floats, gradient: Floats, to_keep: Floats, to_fresh: Floats
) -> None:
    carried = np.zeros(keep.shape[1], np.float32)
    for t in range(len(keep) - 1, -1, -1):
        for i in range(keep.shape[1]):
            total = carried[i] + gradient[t, i]
            to_keep[t, i] = total * (memory[t, i] - fresh[t, i])
            carried[i] = total * keep[t, i]
            to_fresh[t, i] = total - carried[i]
