"""An SVM for each gammatone channel, which learns one voice and place from a few minutes."""

import argparse

from voxsieve.extras import require
from voxsieve.models.svm.method import RECIPES, Method
from voxsieve.streaming.errors import InputError

SOURCES = {
    "--speech": "files or folders of clean speech",
    "--noise": "files or folders of noise, with no speech to keep",
    "--hold-out": "speech or noise among the above to score on, and not train on",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--recipe", choices=RECIPES, default="default", help="the defaults of the options below"
    )
    add = parser.add_argument_group("method", argument_default=argparse.SUPPRESS).add_argument
    add("--features", nargs="+", metavar="NAME", help="`auto`, or some of: ams plp rasta-plp gfcc "
        "mfcc pitch context harmonics. NAME+d adds deltas across time, NAME+dd channels too, and "
        "frame-NAME describes the whole frame (default: context harmonics)")  # fmt: skip
    add("--pitch", choices=["tracker", "praat"], help="where `pitch` gets its period in training")
    add(
        "--support-vectors", type=_budget, metavar="N|exact", help="for each channel (default: 512)"
    )
    add("--mask", choices=["soft", "binary"], help="default: soft")
    add("--look-ahead-frames", type=int, choices=[0, 1], help="one is 10 ms of delay (default: 1)")
    add("--criterion-db", type=float, metavar="N", help="of the ideal masks (default: 0)")
    add("--snr-db", type=float, nargs="+", metavar="N", help="of the mixtures (default: -5 to 15)")
    add("--variety", type=float, metavar="SHARE", help="of changed or made-up noise (default: 0.6)")
    add("--audio-minutes", type=float, metavar="N", help="of mixtures to learn from (default: 30)")


def run(arguments: argparse.Namespace) -> None:
    given = {name: value for name, value in vars(arguments).items() if name in Method._fields}
    if "features" in given:
        given["features"] = ",".join(word.strip(",").lower() for word in given["features"])
    method = RECIPES[arguments.recipe]._replace(**given)
    require("train", "onnx", "pesq", "pystoi", "skglm", "skl2onnx", "sklearn", "soxr")
    if given.get("pitch") == "praat" and not method.uses_praat:
        raise InputError("--pitch praat is for the feature `pitch`. Add that to --features.")
    if method.uses_praat:
        require("praat", "parselmouth")
    from voxsieve.models.svm.run import train

    sources = arguments.speech, arguments.noise, arguments.hold_out
    train(*sources, arguments.output, arguments.overwrite, method, arguments.seed)


def _budget(text: str) -> int | None:
    if text != "exact" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor `exact`")
    return None if text == "exact" else int(text)
