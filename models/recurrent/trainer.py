"""One optimisation step after another, and all that a checkpoint needs to carry on."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from voxsieve.models.recurrent.batches import Batch
from voxsieve.models.recurrent.graph import AnyNetwork
from voxsieve.models.recurrent.loss import Loss
from voxsieve.models.recurrent.muon import Muon

WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 40
DECAY_SHARE = 0.6  # The rate holds, then falls to nothing over this last share of the run.
LARGEST_GRADIENT = 3.0
AVERAGED_STEPS = 400
# Scenes hold more speech than calls do. Training adds these log odds, so a model leaves them out.
SPEECH_EXCESS = 0.7


class Listener:
    """Runs a network on batches, keeping the state of each lane from one to the next."""

    def __init__(self, network: AnyNetwork, lanes: int) -> None:
        self._network, device = network, network.embed.weight.device
        self._states = torch.zeros(lanes, network.state_size, device=device)
        self._type = _quickest_type(network)

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the mask and the logit of speech."""
        features = batch.features.to(self._type)
        state = self._states[batch.lanes] * batch.continued[:, None]
        short = self._type == torch.bfloat16
        with torch.autocast(state.device.type, torch.bfloat16, short, cache_enabled=False):
            mask, logit, state = self._network(features, state)
        self._states.index_copy_(0, batch.lanes, state.detach())
        return mask, logit + SPEECH_EXCESS


class Trainer:
    """Muon on the matrices and AdamW on the rest. The averaged weights are the ones to export."""

    def __init__(self, network: AnyNetwork, learning_rate: float, lanes: int) -> None:
        self.network, self.learning_rate = network, learning_rate
        self.average = deepcopy(network).requires_grad_(False)
        self.loss = Loss().to(network.embed.weight.device)
        self._listen = Listener(network, lanes)
        matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
        others = [p for p in network.parameters() if p.ndim != 2 or len(p) == 1]
        self._optimizers: list[torch.optim.Optimizer] = [
            Muon(matrices, WEIGHT_DECAY, _quickest_type(network)),
            torch.optim.AdamW(others, weight_decay=0),
        ]
        self.steps = 0

    def find_gradients(self, batch: Batch, voice: Tensor) -> Tensor:
        """Return the batch's loss. `voice` is the chance of speech in each frame of each stream."""
        self.network.zero_grad()
        mask, logit = self._listen(batch)
        loss: Tensor = self.loss(self.loss.listen(batch.units, mask), batch.speech, logit, voice)
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
        for parameter in self.network.parameters():
            assert parameter.grad is not None
            parameter.grad.nan_to_num_(0, 0, 0)  # One overflow must not ruin hours of training.
        return loss.detach()

    @torch.no_grad()
    def update(self, progress: float) -> None:
        """Follow the gradients, `progress` of the way through the run."""
        self.steps += 1
        share = min(self.steps / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE + 0.01)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = self.learning_rate * share
            optimizer.step()
        # A running mean over the last twentieth of the steps, or fewer.
        weight = 1 / min(1 + (self.steps - 1) / 20, AVERAGED_STEPS)
        torch._foreach_lerp_([*self.average.parameters()], [*self.network.parameters()], weight)

    def state_dict(self) -> dict[str, Any]:
        parts = [part.state_dict() for part in self._parts()]
        return {"steps": self.steps, "learning_rate": self.learning_rate, "parts": parts}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps, self.learning_rate = saved["steps"], saved["learning_rate"]
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)

    def _parts(self) -> list[torch.nn.Module | torch.optim.Optimizer]:
        return [self.network, self.average, *self._optimizers]


def _quickest_type(network: AnyNetwork) -> torch.dtype:
    """bfloat16 is twice as fast where the processor has it, and many times slower where not."""
    supported = network.embed.weight.is_cuda or torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if supported else torch.float32
