"""The results of an evaluation as tables for a terminal, and as JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from voxsieve.clients.terminal import printable
from voxsieve.models.evaluation import MEASURES, Result, summarize

UNIT_ROWS = {
    **{
        f"{prefix}{key}": f"{name}{part} (%)"
        for prefix, part in [("", ""), ("voiced_", ", voiced"), ("unvoiced_", ", unvoiced")]
        for key, name in [("hit", "HIT"), ("fa", "FA"), ("hit_minus_fa", "HIT-FA")]
    },
    "accuracy": "Accuracy (%)",
    "ideal_mask_snr_db": "Ideal-mask SNR (dB)",
}


def as_table(results: Mapping[str, Sequence[Result]]) -> Table:
    """The means before, and after each named model, with its change."""
    means = {name: summarize(own) for name, own in results.items()}
    first = next(iter(results))
    table = Table(f"Mean of {len(results[first])}", box=None)
    table.add_column("Before", justify="right")
    for name in means:
        _add_column(table, name if len(means) > 1 else "After")
        _add_column(table, "Change")
    for key, before in means[first].before._asdict().items():
        label, digits = MEASURES[key]
        cells = [f"{before:.{digits}f}"]
        for after in (getattr(mean.after, key) for mean in means.values()):
            cells += [f"{after:.{digits}f}", f"{after - before:+.{digits}f}"]
        table.add_row(label, *cells)
    return table


def as_unit_table(results: Mapping[str, Sequence[Result]]) -> Table:
    table, columns = Table("Units", box=None), []
    for name, own in results.items():
        for way, tally in summarize(own).units.items():
            _add_column(table, f"{name}, from the {way}" if len(results) > 1 else f"From the {way}")
            columns.append(tally.scores())
    for key, label in UNIT_ROWS.items():
        values = [column[key] for column in columns]
        table.add_row(label, *("none" if math.isnan(value) else f"{value:.1f}" for value in values))
    return table


def _add_column(table: Table, heading: str) -> None:
    table.add_column(Text(printable(heading)), justify="right", overflow="fold")


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    def both(result: Result) -> dict[str, Any]:
        units = {
            way: {key: None if math.isnan(value) else value for key, value in own.scores().items()}
            for way, own in result.units.items()
        }
        return {"before": result.before._asdict(), "after": result.after._asdict(), "units": units}

    files = [{"name": result.name, **both(result)} for result in results]
    return {"count": len(results), **both(summarize(results)), "files": files}
