"""Remove the noise from a live microphone, for calls, streams or headphones."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        metavar="DEVICE",
        help="a number or a part of a name from `voxsieve devices` (default: the system's)",
    )
    parser.add_argument(
        "--output", metavar="DEVICE", help="play into this device. Loudspeakers will howl"
    )
    parser.add_argument(
        "--virtual",
        action="store_true",
        help='make a microphone named "voxsieve" for other programs (default without --output)',
    )
    parser.add_argument(
        "--model", metavar="M", help="a bundled model's name, an .onnx file, or one of --server's"
    )
    parser.add_argument(
        "--max-reduction-db",
        type=float,
        metavar="N",
        help="turn the noise down by at most N dB (default: the model's own limit)",
    )
    parser.add_argument(
        "--server", metavar="URL", help="clean on a voxsieve server, with VOXSIEVE_TOKEN as token"
    )
    parser.add_argument("--record", metavar="FILE", help="also save the speech, in a new file")
    parser.add_argument(
        "--sample-rate", type=int, metavar="HZ", help="ask this of the devices (default: their own)"
    )
    parser.add_argument(
        "--block-ms",
        type=float,
        default=10,
        metavar="MS",
        help="audio handled at a time; more adds delay and saves CPU (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    from voxsieve.clients.microphone.live import Microphone
    from voxsieve.clients.microphone.process import run_until_stopped

    microphone = Microphone(
        arguments.input,
        arguments.output,
        virtual=arguments.virtual or None,
        model=arguments.model,
        max_reduction_db=arguments.max_reduction_db,
        server=arguments.server,
        record=arguments.record,
        sample_rate=arguments.sample_rate,
        block_ms=arguments.block_ms,
    )
    run_until_stopped(microphone)
    return 0
