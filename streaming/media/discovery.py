"""Find the recordings in a folder."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from voxsieve.streaming.errors import InputError

# Names decide, not contents: a damaged recording must be reported, not passed over.
_AUDIO = (
    "aac ac3 aif aifc aiff amr ape au awb caf dss eac3 flac m4a m4b mka mp2 mp3 mpc oga ogg opus "
    "rf64 snd sph spx tta w64 wav wave weba wma wv"
)
_VIDEO = "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv"
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _VIDEO.split())
MEDIA_SUFFIXES = VIDEO_SUFFIXES | {f".{name}" for name in _AUDIO.split()}


def _refuse(error: InputError) -> None:
    raise error


def find_media(folder: Path, on_error: Callable[[InputError], None] = _refuse) -> list[Path]:
    """List the audio and video files under `folder`, sorted, leaving out all that is hidden.

    A folder that cannot be listed goes to `on_error`. If that returns, the search goes on.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")

    def report(error: OSError) -> None:
        on_error(InputError(f"cannot list {error.filename}: {error.strerror}."))

    found = []
    for parent, subfolders, names in os.walk(folder, onerror=report):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += [
            Path(parent, name)
            for name in names
            if not name.startswith(".") and Path(name).suffix.lower() in MEDIA_SUFFIXES
        ]
    return sorted(path for path in found if not _is_special(path))


def _is_special(path: Path) -> bool:
    """Whether this is a pipe or a device, which could keep a reader waiting for ever."""
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return False  # Reading it will name the cause.
