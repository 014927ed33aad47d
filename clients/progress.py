"""One progress bar over all the files of a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from voxsieve.clients.jobs import file_identity
from voxsieve.clients.terminal import printable


@contextmanager
def progress_bar(sources: list[Path]) -> Iterator[Callable[[int, float | None], None]]:
    """Yield a function that takes a file's index and the share of it done, if that is known.

    The bar shows only on a terminal, and what is printed meanwhile appears above it.
    """
    if not sys.stderr.isatty():
        yield lambda index, share: None
        return

    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    # Files weigh by their size, which tells the time they take better than their number.
    sizes = [source.stat().st_size if file_identity(source) else 0 for source in sources]
    starts = list(accumulate(sizes, initial=0))
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # It may be carrying audio.
    ) as progress:
        task = progress.add_task("", total=starts[-1] or None)

        def show(index: int, share: float | None) -> None:
            count = f"{index + 1}/{len(sources)} " if len(sources) > 1 else ""
            progress.update(
                task,
                description=count + printable(sources[index].name),
                completed=starts[index] + sizes[index] * (share or 0),
            )

        yield show
