"""One optimisation step after another, and all that a checkpoint needs to carry on."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from voxsieve.models.mixing import Mixer
from voxsieve.models.recurrent.batches import Batches
from voxsieve.models.recurrent.loss import total_loss
from voxsieve.models.recurrent.network import Network

WEIGHT_DECAY = 0.05
WARM_UP_STEPS = 40
DECAY_SHARE = 0.6  # The rate holds, then falls to nothing over this last share of the run.
LARGEST_GRADIENT = 3.0
AVERAGED_STEPS = 400


class Trainer:
    """Muon on the matrices and AdamW on the rest. The averaged weights are the ones to export."""

    def __init__(self, network: Network, learning_rate: float) -> None:
        self.network, self.learning_rate = network, learning_rate
        self.average = AveragedModel(network, avg_fn=_average)
        matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
        others = [p for p in network.parameters() if p.ndim != 2 or len(p) == 1]
        self._optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0),
        ]
        # bfloat16 is twice as fast where the processor has it, and many times slower where not.
        self._bfloat16 = bool(torch.cpu._is_avx512_bf16_supported())
        self.steps = 0

    def batches(self, mixer: Mixer) -> Batches:
        return Batches(mixer, self.network.state_size)

    def step(self, batches: Batches, progress: float) -> float:
        """Learn from one batch, `progress` of the way through the run. Returns its loss."""
        batch = batches.draw()
        features = batch.features.bfloat16() if self._bfloat16 else batch.features
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            mask, voice, state = self.network(features, batches.network_state[batch.lanes])
        batches.network_state[batch.lanes] = state.detach()
        loss = total_loss(batch, mask, voice)
        loss.backward()  # type: ignore[no-untyped-call]
        size = torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
        self.steps += 1
        share = min(self.steps / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE + 0.01)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = self.learning_rate * share
            if size.isfinite():  # One overflow must not ruin hours of training.
                optimizer.step()
            optimizer.zero_grad()
        self.average.update_parameters(self.network)
        return loss.item()

    def state_dict(self) -> dict[str, Any]:
        parts = [part.state_dict() for part in self._parts()]
        return {"steps": self.steps, "learning_rate": self.learning_rate, "parts": parts}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.steps, self.learning_rate = saved["steps"], saved["learning_rate"]
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)

    def _parts(self) -> list[torch.nn.Module | torch.optim.Optimizer]:
        return [self.network, self.average, *self._optimizers]


def _average(average: Tensor, latest: Tensor, count: Tensor | int) -> Tensor:
    """A running mean over the last twentieth of the steps, or `AVERAGED_STEPS` if that is fewer."""
    return torch.lerp(average, latest, 1 / min(1 + int(count) / 20, AVERAGED_STEPS))
