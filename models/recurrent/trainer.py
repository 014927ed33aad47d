"""One optimisation step after another, and all that a checkpoint needs to carry on."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from voxsieve.models.muon import Muon
from voxsieve.models.recurrent.batches import LANES_PER_STREAM, STREAMS, Batch
from voxsieve.models.recurrent.loss import listen, total_loss
from voxsieve.models.recurrent.network import Network

WEIGHT_DECAY = 0.05
NARROW_INPUTS, NARROW_HASTE = 128, 4  # Such matrices hold larger weights, and need longer steps.
WARM_UP_STEPS = 40
DECAY_SHARE = 0.6  # The rate holds, then falls to nothing over this last share of the run.
LARGEST_GRADIENT = 3.0
AVERAGED_STEPS = 400
# Scenes hold more speech than calls do. Training adds these log odds, so a model leaves them out.
SPEECH_EXCESS = 0.7
# bfloat16 is twice as fast where the processor has it, and many times slower where not.
PRECISION = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Listener:
    """Runs a network on batches, keeping the state of each lane from one to the next."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._states = torch.zeros(LANES_PER_STREAM * STREAMS, network.state_size)

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the mask and the logit of speech."""
        features = batch.features.to(PRECISION)
        state = self._states[batch.lanes] * batch.continued[:, None]
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 == PRECISION):
            mask, logit, state = self._network(features, state)
        self._states[batch.lanes] = state.detach()
        return mask, logit + SPEECH_EXCESS


class Trainer:
    """Muon on the matrices and AdamW on the rest. The averaged weights are the ones to export."""

    def __init__(self, network: Network, learning_rate: float) -> None:
        self.network, self.learning_rate = network, learning_rate
        self.average = deepcopy(network).requires_grad_(False)
        self._listener = Listener(network)
        matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
        others = [p for p in network.parameters() if p.ndim != 2 or len(p) == 1]
        wide = [p for p in matrices if p.shape[1] > NARROW_INPUTS]
        narrow = [p for p in matrices if p.shape[1] <= NARROW_INPUTS]
        self._optimizers: dict[torch.optim.Optimizer, float] = {
            Muon(own, WEIGHT_DECAY / haste, PRECISION): haste
            for own, haste in [(wide, 1), (narrow, NARROW_HASTE)]
            if own
        }
        self._optimizers[torch.optim.AdamW(others, weight_decay=0)] = 1
        self.steps = 0

    def step(
        self, batch: Batch, voice: Tensor, weights: dict[str, float], progress: float
    ) -> float:
        """Learn from one lesson, `progress` of the way through the run. Returns its loss."""
        mask, logit = self._listener(batch)
        loss = total_loss(listen(batch.units, mask), batch.speech, logit, voice, weights)
        loss.backward()  # type: ignore[no-untyped-call]
        size = torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
        self.steps += 1
        share = min(self.steps / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE + 0.01)
        for optimizer, haste in self._optimizers.items():
            optimizer.param_groups[0]["lr"] = self.learning_rate * share * haste
            if size.isfinite():  # One overflow must not ruin hours of training.
                optimizer.step()
            optimizer.zero_grad()
        # A running mean over the last twentieth of the steps, or `AVERAGED_STEPS` if that is fewer.
        weight = 1 / min(1 + (self.steps - 1) / 20, AVERAGED_STEPS)
        for mean, latest in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(latest.detach(), weight)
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
