"""What a step learns from: a batch, and the chance of speech in each of its frames."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxsieve.models.material import Material
from voxsieve.models.mixing import Mixer, Style
from voxsieve.models.recurrent.batches import LANES_PER_STREAM, STREAMS, Batch, Batches
from voxsieve.models.recurrent.loss import WEIGHTS, listen, voice_activity
from voxsieve.models.recurrent.network import SPEC, Network
from voxsieve.models.recurrent.trainer import Listener

REHEARSED_STREAMS = 8
OWN_NOISE = Style(made_up_chance=0.05, variety=0.3)
OTHER_NOISE = Style(made_up_chance=0.95, variety=1)


class Lessons:
    """The speech, in every kind of noise."""

    weights = WEIGHTS

    def __init__(self, material: Material, network: Network, random: np.random.Generator) -> None:
        mixer = Mixer(material.speech, material.noise, material.rooms, random)
        self._batches = Batches(mixer, network.features, STREAMS)

    def draw(self) -> tuple[Batch, Tensor]:
        batch = self._batches.draw()
        return batch, voice_activity(batch.speech)


class Refresher:
    """For a trained network, which should learn one noise and forget no other.

    Some streams have that noise. The others have made-up noise, where the aim is to do just what
    the `original` does: aiming at the speech would swap what it knows for these few kinds of noise.
    """

    weights = WEIGHTS | {"snr": 0.25}  # Removes more of the new noise, and holds the rest closer.

    def __init__(self, material: Material, original: Network, random: np.random.Generator) -> None:
        own, other = (
            Mixer(material.speech, material.noise, material.rooms, random, style)
            for style in (OWN_NOISE, OTHER_NOISE)
        )
        lanes = LANES_PER_STREAM * REHEARSED_STREAMS
        self._other = Batches(other, original.features, REHEARSED_STREAMS)
        self._own = Batches(own, original.features, STREAMS - REHEARSED_STREAMS, lanes)
        self._original = Listener(original)

    @torch.no_grad()
    def draw(self) -> tuple[Batch, Tensor]:
        own, other = self._own.draw(), self._other.draw()
        mask, logit = self._original(other)
        cleaned = functional.pad(listen(other.units, mask), (0, SPEC.hop_samples))
        voice = torch.cat([voice_activity(own.speech), logit.sigmoid()], 1)
        return Batch.join([own, other._replace(speech=cleaned)]), voice
