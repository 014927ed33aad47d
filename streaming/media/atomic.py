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
    A file that is replaced hands on its permissions, and until then the new one is private.
    """
    temporary = path.with_name(f".voxsieve-{os.urandom(6).hex()}{path.suffix}")
    old = path.stat() if path.exists() else None
    try:
        temporary.touch(0o600 if old else 0o666)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # Or a power cut could leave the name without the contents.
        if old:
            _copy_permissions(old, temporary)
        temporary.replace(path)
    finally:
        with suppress(OSError):  # It is renamed, or was never made.
            temporary.unlink()


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    mode = old.st_mode & 0o777
    if path.stat().st_gid != old.st_gid:
        try:
            os.chown(path, -1, old.st_gid)
        except OSError:
            mode &= ~0o070  # They were meant for another group.
    with suppress(OSError):  # Memory cards and some network drives have no permissions.
        path.chmod(mode)
