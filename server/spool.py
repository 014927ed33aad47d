"""The private folders that hold uploads, and the removal of those that a killed server left.

A folder is locked while it is in use. The system lifts a lock however its holder ends, so unlike a
process id it tells a live folder from a dead one even between containers.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = "voxsieve-upload-"
UPLOAD = "upload"  # The first file in a folder.


def make_folder() -> tuple[Path, ExitStack]:
    """Return a new folder, and what to close to delete it."""
    with ExitStack() as holding:
        folder = Path(tempfile.mkdtemp(prefix=PREFIX))
        holding.callback(shutil.rmtree, folder, ignore_errors=True)
        with suppress(OSError):  # Where there are no locks, nobody can take the folder either.
            holding.enter_context(_locked(folder))
        return folder, holding.pop_all()


def remove_abandoned() -> None:
    # Only names as `mkdtemp` makes them. Those of version 0.1.0 are longer, and it takes no lock.
    for folder in Path(tempfile.gettempdir()).glob(PREFIX + "?" * 8):
        with suppress(OSError):  # It is in use, gone, or another user's.
            if (folder / UPLOAD).is_file():  # Any other is not ours, or is about to be locked.
                with _locked(folder):
                    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("Windows cannot lock a folder.")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
