"""List the bundled models."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no options."""


def run(arguments: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.table import Table

    from voxsieve.models.bundled import bundled_models, load

    table = Table("Name", "Family", "Size", "Delay", "Default reduction", box=None)
    for name, path in bundled_models().items():
        model = load(name)
        spec = model.spec
        size = f"{path.stat().st_size / 1e6:.1f} MB"
        table.add_row(
            name, spec.family, size, f"{model.delay_ms:.0f} ms", f"{spec.max_reduction_db:g} dB"
        )
    Console().print(table)
    return 0
