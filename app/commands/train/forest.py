"""Layers of random forests that separate two known sources, such as two talkers."""

import argparse
from dataclasses import replace

from voxsieve.extras import require
from voxsieve.models.forest.settings import CHOICES, PAPER, Settings

SOURCES = {
    "--speech": "files or folders of the first source, which comes out as the speech",
    "--noise": "files or folders of the second source, a talker or a noise: the rest",
    "--hold-out": "files among the above to score on, and not train on",
}
SETTINGS = {
    "layers": "each one after the first corrects the mask of the one before",
    "look_ahead": "future frames for all layers together, each 16 ms more delay",
    "mask": "the trees' mean vote, or that rounded to 0 or 1",
    "bands": "forests in a layer, each shared by neighbouring bins",
    "trees": "in each forest",
    "samples": "training units for each band of the first layer",
    "later_samples": "the same for later layers",
    "leaf_samples": "the fewest units in a leaf",
    "split_features": "features tried at each split",
    "splits": "extremely randomised trees, or Breiman's forests",
    "labels": "learn each unit's share of the first source, or the ideal binary mask",
    "sampling": "draw loud units more often, or all alike",
    "network_steps": "of training for the guide, a small network that sees the whole frame",
    "templates": "stored frames that guide in place of the network; 0 for no guide at all",
    "mixture_minutes": "of mixtures that a layer's units are drawn from",
    "level_seconds": "the width of the level normalisation; inf for the whole stream",
    "sources": "mix the sources as recorded, or each with its level evened out first",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="default: %(default)s")
    group = parser.add_argument_group("the model")
    group.add_argument("--paper", action="store_true", help="take the paper's values as defaults")
    for name, purpose in SETTINGS.items():
        ours, theirs = getattr(Settings(), name), getattr(PAPER, name)
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(ours),
            choices=CHOICES.get(name),
            metavar=None if name in CHOICES else "N",
            help=f"{purpose} (default: {ours}, paper: {theirs})",
        )


def run(arguments: argparse.Namespace) -> None:
    given = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    if "templates" in given:
        given.setdefault("network_steps", 0)
    settings = replace(PAPER if arguments.paper else Settings(), **given)
    require("train", "onnx", "sklearn", "skl2onnx", "soxr", "torch")
    from voxsieve.models.forest.run import Recipe, train

    train(Recipe(**{name: getattr(arguments, name) for name in Recipe._fields}), settings)
