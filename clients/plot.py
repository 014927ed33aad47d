"""Draw a recording's input, mask and output."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from voxsieve.clients.spectrogram import Spectrogram

_RANGE_DB = 80
_SILENCE = 1e-20
_HIGHEST_HZ = 24_000  # Above this there is nothing to hear, and speech would shrink to a line.


def draw(before: Spectrogram, after: Spectrogram, path: Path, *, title: str) -> None:
    """Save three panels in the format of the path's extension.

    The mask is the share of each unit's amplitude that was kept, so it suits any separator.
    """
    rows = round(before.power().shape[1] * min(1, 2 * _HIGHEST_HZ / before.sample_rate))
    input_power, output_power = (s.power()[:, :rows].T + _SILENCE for s in (before, after))
    input_db, output_db = 10 * np.log10(input_power), 10 * np.log10(output_power)
    loudest_db = float(input_db.max())
    levels = ("magma", loudest_db - _RANGE_DB, loudest_db, "dBFS")
    panels = {
        "Input": (input_db, *levels),
        "Mask": (np.sqrt(output_power / input_power), "viridis", 0, 1, "share kept"),
        "Output": (output_db, *levels),
    }
    seconds = before.samples / before.sample_rate
    unit, duration = ("min", seconds / 60) if seconds > 600 else ("s", seconds)
    extent = (0, duration, 0, min(before.sample_rate / 2, _HIGHEST_HZ) / 1000)

    figure = Figure(figsize=(12, 8), layout="constrained")
    figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
    column = figure.subplots(len(panels), sharex=True, sharey=True)
    for axes, (name, (values, colours, low, high, label)) in zip(
        column, panels.items(), strict=True
    ):
        image = axes.imshow(
            values, colours, vmin=low, vmax=high, origin="lower", aspect="auto", extent=extent
        )
        axes.set_title(name, loc="left")
        axes.set_ylabel("Frequency (kHz)")
        figure.colorbar(image, ax=axes, label=label, pad=0.01)
    column[-1].set_xlabel(f"Time ({unit})")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A file's name may be in any script.
        figure.savefig(path, dpi=110)
