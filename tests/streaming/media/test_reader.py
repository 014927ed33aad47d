import os
import socket
import threading
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.reader import open_recording, read_audio

RATE = 16_000
SOUND = np.random.default_rng(0).uniform(-0.5, 0.5, 40_000).astype(np.float32)


@pytest.fixture
def pipe(tmp_path):
    """A named pipe that delivers the given bytes."""

    def make(data):
        path = tmp_path / "pipe"
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
        return path

    return make


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "ULAW"])
@pytest.mark.parametrize("channels", [1, 2, 12])
def test_samples_are_those_libsndfile_reads(tmp_path, subtype, channels):
    path = tmp_path / "in.wav"
    soundfile.write(path, SOUND[:, None] / np.arange(1, channels + 1), RATE, subtype)
    audio, sample_rate = read_audio(path)
    assert (sample_rate, audio.dtype) == (RATE, np.float32)
    np.testing.assert_array_equal(audio, soundfile.read(path, dtype="float32", always_2d=True)[0])


def test_blocks_stay_short_in_a_long_file(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.zeros(60 * RATE), RATE)
    with open_recording(tmp_path / "in.wav") as recording:
        lengths = [len(block) for block in recording.blocks()]
        assert recording.progress == 1
    assert sum(lengths) == 60 * RATE
    assert max(lengths) < 3 * RATE


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("in.wav", "pcm_s16le", {}),
        ("in.wav", "pcm_s16le", {"rf64": "always"}),
        ("in.w64", "pcm_s16le", {}),
        ("in.aiff", "pcm_s16be", {}),
        ("in.caf", "pcm_s16le", {}),
        ("in.au", "pcm_s16be", {}),
        ("in.flac", "flac", {}),
        ("in.mp3", "libmp3lame", {}),
        ("in.m4a", "aac", {}),
        ("in.m4a", "aac", {"movflags": "faststart"}),
        ("in.ogg", "libopus", {}),
        ("in.webm", "libopus", {}),
        ("in.avi", "pcm_s16le", {}),
        ("in.wmv", "pcm_s16le", {}),
    ],
)
def test_truncated_file_is_refused(make_audio, name, codec, options):
    path = make_audio(name, SOUND, RATE, codec, options=options)
    read_audio(path)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_audio(path)


@pytest.mark.parametrize("stated", [0, 0x7FFF_F000, 0xFFFF_FFFF])
@pytest.mark.parametrize("piped", [False, True])
def test_wav_with_no_length_is_read_to_its_end(tmp_path, pipe, stated, piped):
    path = tmp_path / "in.wav"
    soundfile.write(path, SOUND, RATE)
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = stated.to_bytes(4, "little")
    path.write_bytes(data)
    assert len(read_audio(pipe(data) if piped else path)[0]) == len(SOUND)


def test_piped_wav_that_ends_before_its_stated_length_is_refused(make_audio, pipe):
    data = make_audio("in.wav", SOUND, RATE, "pcm_s16le").read_bytes()
    with pytest.raises(InputError, match="is truncated"):
        read_audio(pipe(data[:-1000]))


def test_tag_after_the_last_flac_frame_is_not_damage(make_audio):
    path = make_audio("in.flac", SOUND, RATE, "flac")
    path.write_bytes(path.read_bytes() + b"TAG" + bytes(125))
    assert len(read_audio(path)[0]) == len(SOUND)


def test_mp3s_joined_end_to_end_are_read_through(make_audio):
    path = make_audio("in.mp3", SOUND, RATE, "libmp3lame", tags={"title": "Part"})
    path.write_bytes(2 * path.read_bytes())
    assert len(read_audio(path)[0]) == pytest.approx(2 * len(SOUND), abs=3000)


@pytest.mark.parametrize("name", ["in.mp2", "in.ts"])
def test_codec_that_is_probed_in_another_sample_format_is_read(make_audio, decode, name):
    path = make_audio(name, SOUND, 48_000, "mp2", bit_rate=128_000)
    np.testing.assert_array_equal(read_audio(path)[0], decode(path)[0])


def test_change_of_channels_midway_is_refused(make_audio):
    mono = make_audio("mono.aac", SOUND, RATE, "aac")
    stereo = make_audio("stereo.aac", SOUND.repeat(2), RATE, "aac", layout="stereo")
    mono.write_bytes(mono.read_bytes() + stereo.read_bytes())
    with pytest.raises(InputError, match="changes its sample rate or channels"):
        read_audio(mono)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("in.wav", None, "does not exist"),
        ("in.wav", b"", "is empty"),
        ("in.wav", b"minutes of the meeting\n" * 50, "is not an audio or video file"),
        ("in.mp3", b"minutes of the meeting\n" * 50, "is not an audio or video file"),
        ("in.flac", b"minutes of the meeting\n" * 50, "is not an audio or video file"),
        ("in.wav", b"RIFF\x24\0\0\0WAVEfm", "header is damaged"),
        ("in.srt", b"1\n00:00:00,500 --> 00:00:01,500\nHello\n", "has no audio track"),
    ],
)
def test_unusable_file_gets_its_cause(tmp_path, name, contents, cause):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        read_audio(tmp_path / name)


def test_file_with_no_samples_is_refused(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.zeros(0), RATE)
    with pytest.raises(InputError, match="holds no audio samples"):
        read_audio(tmp_path / "in.wav")


def test_list_of_files_is_not_followed(tmp_path, make_audio):
    make_audio("part.wav", SOUND, RATE, "pcm_s16le")
    playlist = tmp_path / "list.wav"
    playlist.write_text("ffconcat version 1.0\nfile part.wav\n")
    with av.open(str(playlist)) as unguarded:
        assert unguarded.streams.audio
    with pytest.raises(InputError, match="is not an audio or video file"):
        read_audio(playlist)


def test_playlist_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        playlist = tmp_path / "list.m3u8"
        playlist.write_text(
            "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n"
            f"http://127.0.0.1:{server.getsockname()[1]}/part.ts\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(InputError):
            read_audio(playlist)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["concat:a.wav", "take 10:30.wav", "100%d.wav"])
def test_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch, name):
    soundfile.write(tmp_path / name, SOUND, RATE)
    monkeypatch.chdir(tmp_path)
    assert len(read_audio(Path(name))[0]) == len(SOUND)


def test_header_that_claims_days_is_refused_before_they_are_read_whole(tmp_path):
    path = tmp_path / "days.flac"
    soundfile.write(path, np.zeros(80_000), 16_000)
    data = bytearray(path.read_bytes())
    data[22:26] = (48 * 3600 * 16_000).to_bytes(4)  # The count of samples in STREAMINFO.
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"too long to hold in memory.*18\.6 hours"):
        read_audio(path)
