"""One progress bar over all the files of a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from voxsieve.clients.terminal import printable


@contextmanager
def progress_bar(
    sources: list[Path], sizes: list[int]
) -> Iterator[Callable[[int, float | None], None]]:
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
    done = [0] * len(sources)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # It may be carrying audio.
    ) as progress:
        task = progress.add_task("", total=sum(sizes) or None)

        def show(index: int, share: float | None) -> None:
            count = f"{index + 1}/{len(sources)} " if len(sources) > 1 else ""
            before, done[index] = done[index], round(sizes[index] * (share or 0))
            progress.update(
                task,
                description=count + printable(sources[index].name),
                advance=done[index] - before,
            )

        yield show
