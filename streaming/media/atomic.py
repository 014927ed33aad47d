"""Write a file so that it appears whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` on success and is removed on any failure.

    It lies beside `path`, since a rename is atomic only within one file system. It keeps the
    extension, which writers take the format from, and is hidden, so folder runs pass over it.
    """
    temporary = path.with_name(f".voxsieve-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
