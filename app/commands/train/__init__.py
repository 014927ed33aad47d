"""Train a model on your own speech and noise."""

import argparse
from pathlib import Path

from voxsieve.commands.train import forest, recurrent, svm

FAMILIES = [recurrent, svm, forest]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    families = parser.add_subparsers(metavar="FAMILY", required=True)
    for family in FAMILIES:
        name = family.__name__.rpartition(".")[2]
        own = families.add_parser(name, help=family.__doc__, description=family.__doc__)
        for option, purpose in family.SOURCES.items():
            own.add_argument(
                option, type=Path, nargs="+", action="extend", default=[], metavar="PATH",
                required=option in ("--speech", "--noise"), help=purpose,
            )  # fmt: skip
        own.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.onnx")
        own.add_argument("--overwrite", action="store_true", help="replace an existing model")
        own.add_argument("--seed", type=int, default=0, metavar="N")
        family.add_arguments(own)
        own.set_defaults(train=family.run)


def run(arguments: argparse.Namespace) -> int:
    arguments.train(arguments)
    return 0
