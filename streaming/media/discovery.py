"""Find the recordings in a folder."""

import os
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


def find_media(folder: Path) -> list[Path]:
    """List the audio and video files under `folder`, sorted, leaving out all that is hidden."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found = []
    for parent, subfolders, names in os.walk(folder, onerror=_refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += [
            Path(parent, name)
            for name in names
            if not name.startswith(".") and Path(name).suffix.lower() in MEDIA_SUFFIXES
        ]
    return sorted(found)


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot list {error.filename}: {error.strerror}.") from error
