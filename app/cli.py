"""The `voxsieve` command."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

from voxsieve.clients.terminal import CLOSED_PIPE_STATUS, printable
from voxsieve.commands import denoise, devices, evaluate, mic, models, send, serve, train
from voxsieve.interrupts import catch_stop_signals
from voxsieve.streaming.errors import InputError

COMMANDS = [denoise, mic, devices, serve, send, models, evaluate, train]


def launch() -> int:
    """Run the command line as a process of its own, whose signals and start-up are ours to set."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its pool only spins, at import.
    catch_stop_signals()
    status = main()
    try:
        print(end="", flush=True)
    except OSError:  # It has been reported, and Python would report it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Python's last collection would spend a quarter of a second on numba's tables.
    return status


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="voxsieve", description="Real-time speech separation.")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in COMMANDS:
        name = command.__name__.rpartition(".")[2]
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    try:
        status = int(arguments.run(arguments))
        print(end="", flush=True)  # So that a full disk or a closed pipe shows here.
        return status
    except BrokenPipeError:
        return CLOSED_PIPE_STATUS
    except (InputError, OSError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
