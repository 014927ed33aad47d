import os

import pytest

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.discovery import find_media


def test_finds_media_in_order_and_passes_over_the_rest(tmp_path):
    media = ["A.WAV", "b/c/talk.m4a", "b/film.mp4", "z.flac"]
    others = ["notes.txt", "cover.jpg", "list.m3u", "._z.flac", ".trash/old.wav", "d.wav/x.json"]
    for name in media + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.wav")
    assert find_media(tmp_path) == [tmp_path / name for name in media]


def test_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere is not a folder"):
        find_media(tmp_path / "nowhere")
