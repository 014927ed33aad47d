"""Trains `default` and `large` side by side, on Linux with an NVIDIA GPU and many cores.

The scenes, loss and optimiser are those of `voxsieve train recurrent`. This only keeps a GPU busy
with them. The model cards in models/weights give the command and the audio.
"""

import argparse
import mmap
import multiprocessing
import time
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
import torch

from voxsieve.models.material import read_material
from voxsieve.models.mixing import Mixer
from voxsieve.models.recurrent.bands import SIZES, BandNetwork
from voxsieve.models.recurrent.batches import LANES_PER_STREAM, Batch, Batches
from voxsieve.models.recurrent.graph import build, export
from voxsieve.models.recurrent.loss import voice_activity
from voxsieve.models.recurrent.network import CHANNELS, DEPTH, WIDTH, Network
from voxsieve.models.recurrent.trainer import Trainer
from voxsieve.models.runs import make_progress, save_model

MODELS = {"default": (WIDTH, DEPTH), "large": SIZES}
LEARNING_RATE = 2.5e-3
MIXERS, STREAMS = 14, 24
LANES = LANES_PER_STREAM * STREAMS
JOINED = 5  # The mixers' batches in one step.


class Supply:
    """Forked mixers, which share the recordings. Each leaves its batches on a shelf of its own."""

    def __init__(self, material):
        self._shelves, self._links = {}, []
        example = self._batches(material, MIXERS).draw()
        example = example._replace(features=example.features.bfloat16())
        for index in range(MIXERS):
            ours, theirs = multiprocessing.Pipe()
            self._links.append(ours)
            self._shelves[ours] = shelf = Batch(*map(self._shared, example))
            multiprocessing.get_context("fork").Process(
                target=self._fill, args=(material, index, shelf, theirs), daemon=True
            ).start()
            theirs.close()
        for shelf in self._shelves.values():
            for part in shelf:  # Pinned memory reaches the GPU several times as fast.
                torch.cuda.cudart().cudaHostRegister(part.data_ptr(), part.nbytes, 0)
        self._copying = torch.cuda.Stream()

    def draw(self):
        links = []
        with torch.cuda.stream(self._copying):
            parts = []
            while len(links) < JOINED:
                ready = wait(self._links)
                links.append(link := next(link for link in self._links if link in ready))
                link.recv_bytes()
                self._links.remove(link)
                parts.append([part.cuda(non_blocking=True) for part in self._shelves[link]])
            batch = Batch.join(parts)
        self._copying.synchronize()
        for link in links:
            link.send_bytes(b"taken")
        self._links += links
        return batch

    def _fill(self, material, index, shelf, link):
        for inherited in self._links:
            inherited.close()
        batches = self._batches(material, index)
        batch = batches.draw()
        with suppress(EOFError, ConnectionError):
            while True:
                for place, part in zip(shelf, batch, strict=True):
                    place.copy_(part)
                link.send_bytes(b"ready")
                batch = batches.draw()
                link.recv_bytes()

    @staticmethod
    def _batches(material, index):
        mixer = Mixer(material.speech, material.noise, material.rooms, np.random.default_rng(index))
        return Batches(mixer, BandNetwork.features, STREAMS, index * LANES)

    @staticmethod
    def _shared(like):
        return torch.frombuffer(mmap.mmap(-1, like.nbytes), dtype=like.dtype).view(like.shape)


class Learner:
    """A step is thousands of small kernels, so it is recorded once and then replayed."""

    def __init__(self, sizes, batch):
        self.trainer = trainer = Trainer(build(*sizes).cuda(), LEARNING_RATE, MIXERS * LANES)
        trainer.network.compile(dynamic=False)
        trainer.loss.compare_spectra = torch.compile(trainer.loss.compare_spectra, dynamic=False)
        if isinstance(trainer.network, Network):  # Its features are the first of the other's.
            batch = batch._replace(features=batch.features[:, :, 0].unflatten(-1, (-1, CHANNELS)))
        self._batch, self._stream, self._graph = batch, torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            for _ in range(3):
                trainer.find_gradients(batch, voice_activity(batch.speech))
        with torch.cuda.graph(self._graph, stream=self._stream):
            self.loss = trainer.find_gradients(batch, voice_activity(batch.speech))

    def find_gradients(self):
        with torch.cuda.stream(self._stream):
            self._graph.replay()

    def update(self, progress):
        with torch.cuda.stream(self._stream):
            self.trainer.update(progress)

    def save(self, output, history):
        network = build(*self.trainer.network.sizes)
        network.load_state_dict(self.trainer.average.state_dict())
        spec = replace(network.spec, training={**history, "steps": self.trainer.steps})
        save_model(output, export(network, spec, self._batch.features.float().cpu()))


def train(material, minutes, folder):
    supply = Supply(material)
    batch = supply.draw()
    learners = {name: Learner(sizes, batch) for name, sizes in MODELS.items()}
    seconds, losses = 0, []
    while seconds < 60 * minutes:
        began = time.monotonic()
        for learner in learners.values():
            learner.find_gradients()
        for learner in learners.values():
            learner.update(seconds / 60 / minutes)
        latest = supply.draw()
        torch.cuda.synchronize()
        losses.append([learner.loss.item() for learner in learners.values()])
        for place, part in zip(batch, latest, strict=True):
            place.copy_(part)
        torch.cuda.synchronize()
        seconds += time.monotonic() - began
        if len(losses) % 500 == 0:
            print(f"{seconds:.0f} s, step {len(losses)}: {np.mean(losses[-500:], 0).round(3)}")
    for name, learner in learners.items():
        learner.save(folder / f"{name}.onnx", {"audio": material.summary, "minutes": minutes})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--speech", "--noise", "--rooms", "--hold-out"):
        parser.add_argument(option, type=Path, nargs="+", default=[])
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    options = parser.parse_args()
    options.output.mkdir(exist_ok=True)
    torch.set_num_threads(1)  # Also because torch's threads do not survive a fork.
    torch.manual_seed(0)
    with make_progress() as progress:
        sources = options.speech, options.noise, options.rooms, options.hold_out
        material = read_material(*sources, progress)
    print(material.summary)
    train(material, options.minutes, options.output)


if __name__ == "__main__":
    main()
