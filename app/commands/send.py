"""Remove the noise from files as `denoise` does, on a voxsieve server."""

import argparse

from voxsieve.commands.denoise import add_file_arguments, plan_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "--server",
        default="http://127.0.0.1:8000",
        metavar="URL",
        help="with http://, https://, ws:// or wss:// (default: %(default)s)",
    )
    parser.add_argument(
        "--model", metavar="M", help="a model that the server serves (default: its first)"
    )
    parser.add_argument(
        "--retry-seconds",
        type=float,
        default=30,
        metavar="S",
        help="how long to keep trying a server that is full or has gone (default: %(default)s)",
    )
    parser.epilog = "The access token is VOXSIEVE_TOKEN."


def run(arguments: argparse.Namespace) -> int:
    from functools import partial

    from voxsieve.clients.batch import run_plan
    from voxsieve.clients.remote.blocking import Client
    from voxsieve.clients.remote.chunks import checked_reduction
    from voxsieve.clients.remote.notes import printing_notes

    plan = plan_files(arguments)
    client = Client(arguments.server, model=arguments.model, retry_seconds=arguments.retry_seconds)
    max_reduction_db = checked_reduction(arguments.max_reduction_db)
    with printing_notes():
        return run_plan(plan, partial(client.recording, max_reduction_db=max_reduction_db))
