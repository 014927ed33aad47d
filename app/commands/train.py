"""Train a model on your own speech and noise."""

import argparse
from pathlib import Path

from voxsieve.extras import require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    families = parser.add_subparsers(metavar="FAMILY", required=True)
    summary = "A small recurrent network for any voice in any noise, like the default model."
    add = families.add_parser("recurrent", help=summary, description=summary).add_argument

    def add_paths(option: str, purpose: str, required: bool = False) -> None:
        add(option, type=Path, nargs="+", action="extend", default=[], metavar="PATH",
            required=required, help=purpose)  # fmt: skip

    add_paths("--speech", "files or folders of clean speech", required=True)
    add_paths("--noise", "files or folders of noise, with no speech to keep", required=True)
    add_paths("--rooms", "impulse responses (default: synthesized ones)")
    add_paths("--hold-out", "speech or noise among the above to validate on, and not train on")
    add("-o", "--output", type=Path, required=True, metavar="MODEL.onnx")
    add("--minutes", type=float, default=30, help="training time in all (default: %(default)s)")
    add("--from", dest="start", metavar="MODEL", help="start from this model's weights")
    add("--threads", type=int, default=1, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="N")
    add("--overwrite", action="store_true", help="replace a model that has no checkpoint")


def run(arguments: argparse.Namespace) -> int:
    require("train", "torch", "onnx", "pesq", "pystoi", "soxr")
    from voxsieve.models.recurrent.run import Recipe, train

    recipe = Recipe(**{name: getattr(arguments, name) for name in Recipe._fields})
    train(recipe)
    return 0
