"""What training and scoring runs share: their output file and their progress bars."""

import tempfile
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.atomic import replacing


def check_output(output: Path, overwrite: bool, suffix: str = ".onnx") -> None:
    """Refuse, before any work, an output that could not be saved."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: give a file name in an existing folder.")
    if output.suffix != suffix:
        raise InputError(f"cannot write {output}: its name must end in {suffix}.")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Add --overwrite to replace it.")
    try:
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}.") from error


def save_model(output: Path, model_file: bytes) -> None:
    """Replace the output in one move, so that an interrupted run damages nothing."""
    with replacing(output) as temporary:
        temporary.write_bytes(model_file)


def make_progress() -> Progress:
    """Bars on a terminal. What is printed through its `console` shows in a log too."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn())
    return Progress(*columns, console=console, disable=not console.is_terminal)
