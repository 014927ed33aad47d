"""Write a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` on success and is removed on any failure.

    It lies beside `path`, since a rename is atomic only within one file system. It keeps the
    extension, which writers take the format from, and is hidden, so folder runs pass over it.
    """
    temporary = path.with_name(f".voxsieve-{os.urandom(6).hex()}{path.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # Or a power cut could leave the name without the contents.
        temporary.replace(path)
    finally:
        with suppress(OSError):  # It is renamed, or was never made.
            temporary.unlink()
