"""Draw a recording's input, mask and output."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from voxsieve.clients.spectrogram import Spectrogram

_RANGE_DB = 80
_MASK_RANGE_DB = 105
_SILENCE = 1e-20


def draw(before: Spectrogram, after: Spectrogram, path: Path, *, title: str) -> None:
    """Save three panels in the format of the path's extension.

    The mask is the share of each unit's amplitude that was kept, so it suits any separator.
    """
    input_db, output_db = (10 * np.log10(s.power().T + _SILENCE) for s in (before, after))
    loudest_db = float(input_db.max())
    # Where there is no input, the share kept is rounding noise, and is left blank.
    mask = np.where(
        input_db > loudest_db - _MASK_RANGE_DB, 10 ** ((output_db - input_db) / 20), np.nan
    )
    levels = ("magma", loudest_db - _RANGE_DB, loudest_db, "dBFS")
    panels = {
        "Input": (input_db, *levels),
        "Mask": (mask, "viridis", 0, 1, "share kept"),
        "Output": (output_db, *levels),
    }
    seconds = before.samples / before.sample_rate
    unit, duration = ("min", seconds / 60) if seconds > 600 else ("s", seconds)
    extent = (0, duration, 0, before.sample_rate / 2000)

    figure = Figure(figsize=(12, 8), layout="constrained")
    figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
    column = figure.subplots(len(panels), sharex=True, sharey=True)
    for axes, (name, (values, colours, low, high, label)) in zip(
        column, panels.items(), strict=True
    ):
        image = axes.imshow(
            values, colours, vmin=low, vmax=high, origin="lower", aspect="auto", extent=extent
        )
        image.set_interpolation_stage("data")  # Colouring before shrinking takes far more memory.
        axes.set_facecolor("lightgrey")
        axes.set_title(name, loc="left")
        axes.set_ylabel("Frequency (kHz)")
        figure.colorbar(image, ax=axes, label=label, pad=0.01)
    # A telephone call saved at 48 kHz would otherwise fill a sixth of each panel.
    filled = (input_db > loudest_db - _RANGE_DB).sum(axis=1)
    highest_row = np.flatnonzero(filled > 0.01 * filled.max())[-1]
    column[-1].set_ylim(0, extent[-1] * (highest_row + 1) / len(filled))
    column[-1].set_xlabel(f"Time ({unit})")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A file's name may be in any script.
        figure.savefig(path, dpi=110)
