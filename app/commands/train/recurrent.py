"""A small recurrent network for any voice in any noise, like the default model."""

import argparse
import sys

from voxsieve.extras import require

SOURCES = {
    "--speech": "files or folders of clean speech",
    "--noise": "files or folders of noise, with no speech to keep",
    "--rooms": "impulse responses (default: synthesized ones)",
    "--hold-out": "speech or noise among the above to validate on, and not train on",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--minutes", type=float, default=30, help="training time in all (default: %(default)s)")
    add("--from", dest="start", metavar="MODEL", help="fine-tune this model, such as default")
    add(
        "--no-rehearsal", dest="rehearse", action="store_false",
        help="with --from and hours of varied noise: do not hold the model to what it knew",
    )  # fmt: skip
    add("--large", action="store_true", help="the design of `large`: 3 times the cost to run")
    add("--threads", type=int, default=1, metavar="N", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> None:
    # torch's optimisers load this GPU compiler if they can, and it prints a page of leaks at exit.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    require("train", "torch", "onnx", "pesq", "pystoi", "soxr")
    from voxsieve.models.recurrent.run import Recipe, train

    train(Recipe(**{name: getattr(arguments, name) for name in Recipe._fields}))
