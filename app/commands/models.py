"""List the bundled models."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no options."""


def run(arguments: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.table import Table

    from voxsieve.models.bundled import bundled_models
    from voxsieve.streaming.classifier import Classifier
    from voxsieve.streaming.spec import METADATA_KEY, Spec
    from voxsieve.streaming.stream import delay_ms

    table = Table("Name", "Family", "Size", "Delay", "Default reduction", box=None)
    for name, path in bundled_models().items():
        # Loading a model may compile its features, which takes seconds the first time.
        spec = Spec.from_json(Classifier(path.read_bytes()).metadata[METADATA_KEY])
        size = f"{path.stat().st_size / 1e6:.1f} MB"
        table.add_row(
            name, spec.family, size, f"{delay_ms(spec):.0f} ms", f"{spec.max_reduction_db:g} dB"
        )
    Console().print(table)
    return 0
