"""Remove the noise from audio and video files, folders and pipes."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voxsieve.clients.jobs import Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--model", default="default", metavar="M", help="a bundled model's name, or an .onnx file"
    )


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that `send` shares."""
    parser.add_argument(
        "inputs", nargs="+", metavar="IN", help="files or folders, or - for standard input"
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a file, whose extension picks the format; a folder; or - for WAV on standard output",
    )
    parser.add_argument(
        "--max-reduction-db",
        type=float,
        metavar="N",
        help="turn the noise down by at most N dB (default: the model's own limit)",
    )
    parser.add_argument("--rest", metavar="PATH", help="also save what was removed, named like OUT")
    parser.add_argument("--plot", metavar="FILE", help="draw input, mask and output, e.g. as .png")
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def plan_files(arguments: argparse.Namespace) -> Plan:
    from voxsieve.clients.jobs import plan_jobs
    from voxsieve.extras import require

    if arguments.plot:
        require("evaluate", "matplotlib")
    return plan_jobs(
        arguments.inputs,
        arguments.output,
        rest=arguments.rest,
        plot=arguments.plot,
        overwrite=arguments.overwrite,
    )


def run(arguments: argparse.Namespace) -> int:
    from contextlib import nullcontext

    import numpy as np

    from voxsieve.clients.batch import run_plan
    from voxsieve.clients.crew import in_batches
    from voxsieve.models.bundled import load
    from voxsieve.streaming.aligned import AlignedStream

    plan = plan_files(arguments)
    model = load(arguments.model)

    def open_separator(sample_rate: int) -> nullcontext[AlignedStream]:
        stream = model.stream(sample_rate, max_reduction_db=arguments.max_reduction_db)
        return nullcontext(AlignedStream(stream))

    # A bad setting is then reported once, and not against every file.
    with open_separator(48_000) as separator:
        if plan.is_batch:  # A first run compiles here, since Ctrl-C cannot stop another thread.
            separator.process(np.zeros((2 * separator.stream.hop_samples, 2), np.int16))
    return run_plan(plan, open_separator, in_batches)
