"""The loop over time and its gradient. Left to autograd, each frame would take a dozen calls."""

from typing import Any

import torch
from torch import Tensor


def blend_over_time(keep: Tensor, fresh: Tensor, start: Tensor) -> Tensor:
    """Return `memory[t] = keep[t] * memory[t - 1] + (1 - keep[t]) * fresh[t]` from `start` on."""
    memory: Tensor = _blend(keep, fresh, start)
    return memory


# As operators, the loops stay whole when torch.compile fuses what is around them.
@torch.library.custom_op("voxsieve::blend", mutates_args=())
def _blend(keep: Tensor, fresh: Tensor, start: Tensor) -> Tensor:
    memory, before = keep.new_empty(keep.shape), start
    for share, value, after in zip(keep, fresh, memory, strict=True):
        before = torch.lerp(value, before, share, out=after)
    return memory


@torch.library.custom_op("voxsieve::carry_back", mutates_args=())
def _carry_back(keep: Tensor, gradient: Tensor) -> Tensor:
    total = keep.new_empty(keep.shape)
    shares, own, totals = keep.unbind(), gradient.unbind(), total.unbind()
    totals[-1].copy_(own[-1])
    for t in range(len(totals) - 1, 0, -1):
        torch.addcmul(own[t - 1], totals[t], shares[t], out=totals[t - 1])
    return total


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs, output)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
    keep, fresh, start, memory = ctx.saved_tensors
    total = _carry_back(keep, gradient)
    return total * (torch.cat([start[None], memory[:-1]]) - fresh), total * (1 - keep), None


_blend.register_autograd(_backward, setup_context=_save)
_blend.register_fake(lambda keep, fresh, start: keep.new_empty(keep.shape))
_carry_back.register_fake(lambda keep, gradient: keep.new_empty(keep.shape))
