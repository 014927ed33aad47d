from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.formats import FORMATS
from voxsieve.streaming.media.reader import to_float

TAGS = {"title": "Réunion", "artist": "Ada"}
CHAPTERS = [
    {"id": i, "start": 500 * i, "end": 500 * (i + 1), "time_base": Fraction(1, 1000)}
    | {"metadata": {"title": f"Part {i}"}}
    for i in range(2)
]


def sound(samples, channels=1):
    """Noise low enough for any codec to keep its waveform, and different on each channel."""
    white = np.random.default_rng(0).standard_normal((channels, samples))
    return np.stack([np.convolve(row, np.hanning(24) / 30)[:samples] for row in white], 1).astype(
        np.float32
    )


def lag(output, source):
    size = 2 * max(len(output), len(source))
    spectrum = np.fft.rfft(output[:, 0], size) * np.fft.rfft(source[:, 0], size).conj()
    return (np.argmax(np.fft.irfft(spectrum)) + size // 2) % size - size // 2


def decoder_of(path):
    with av.open(str(path)) as container:
        decoder = container.streams.audio[0].codec_context
        return decoder.codec.canonical_name, decoder.layout.name


@pytest.mark.parametrize(
    ("suffix", "subtype"),
    [
        ("wav", s)
        for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    ]
    + [("aiff", "PCM_S8"), ("aiff", "PCM_24"), ("aiff", "FLOAT"), ("caf", "PCM_24")]
    + [("flac", "PCM_16"), ("flac", "PCM_24"), ("au", "ULAW"), ("rf64", "PCM_16")],
)
def test_lossless_audio_keeps_its_depth_and_every_bit(tmp_path, rewrite, suffix, subtype):
    source = tmp_path / f"in.{suffix}"
    soundfile.write(source, sound(40_002, 2).astype(np.float64) / 1.1, 16_000, subtype)
    path, notes = rewrite(source, f"out.{suffix}")
    assert (soundfile.info(path).subtype, soundfile.info(path).samplerate) == (subtype, 16_000)
    np.testing.assert_array_equal(soundfile.read(path)[0], soundfile.read(source)[0])
    assert notes == []


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_keeps_length_and_alignment(tmp_path, rewrite, decode, suffix):
    audio = sound(30_002, 2)
    soundfile.write(tmp_path / "in.wav", audio, 48_000)
    output, _ = decode(rewrite(tmp_path / "in.wav", f"out{suffix}")[0])
    assert lag(output, audio) == 0
    assert output.shape[1] == 2
    assert 0 <= len(output) - len(audio) <= (0 if FORMATS[suffix].gapless else 1536)


@pytest.mark.parametrize("sample_rate", [8_000, 22_050, 44_100])
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("samples", [600, 5_807, 5_808, 70_000])
def test_mp3_is_gapless(tmp_path, rewrite, decode, sample_rate, channels, samples):
    audio = sound(samples, channels)
    soundfile.write(tmp_path / "in.wav", audio, sample_rate)
    path, _ = rewrite(tmp_path / "in.wav", "out.mp3")
    for output in (decode(path)[0], soundfile.read(path, always_2d=True)[0]):
        assert (output.shape, lag(output, audio)) == (audio.shape, 0)


@pytest.mark.parametrize(
    ("suffix", "codec", "bit_rate"),
    [
        ("mp3", "libmp3lame", 56_000),
        ("m4a", "aac", 48_000),
        ("ogg", "libopus", 24_000),
        ("webm", "libopus", 32_000),
        ("wav", "adpcm_ima_wav", 0),
    ],
)
def test_lossy_audio_keeps_its_codec_and_size(make_audio, rewrite, decode, suffix, codec, bit_rate):
    source = make_audio(f"in.{suffix}", sound(150_000), 48_000, codec, bit_rate=bit_rate)
    path, notes = rewrite(source, f"out.{suffix}")
    assert decoder_of(path) == decoder_of(source)
    assert path.stat().st_size == pytest.approx(source.stat().st_size, rel=0.2)
    assert len(decode(path)[0]) == len(decode(source)[0])
    assert notes == []


@pytest.mark.parametrize(("channels", "codec"), [(1, "flac"), (2, "vorbis")])
def test_vorbis_keeps_its_sample_rate(tmp_path, rewrite, decode, channels, codec):
    soundfile.write(tmp_path / "in.ogg", sound(100_000, channels), 44_100)
    path, notes = rewrite(tmp_path / "in.ogg", "out.ogg")
    assert decode(path)[0].shape == (100_000, channels)
    assert decoder_of(path)[0] == codec
    assert bool(notes) == (codec != "vorbis")


def test_opus_remembers_the_original_rate(tmp_path, rewrite, decode):
    soundfile.write(tmp_path / "in.wav", sound(16_001), 16_000)
    first, notes = rewrite(tmp_path / "in.wav", "first.opus")
    assert notes == ["written as opus, which many programs decode at 48000 Hz"]
    second, notes = rewrite(first, "second.opus")
    assert (soundfile.info(second).samplerate, soundfile.info(second).frames) == (16_000, 16_001)
    assert (len(decode(second)[0]), lag(decode(second)[0], decode(first)[0])) == (48_003, 0)
    assert notes == []


def test_rate_that_the_codec_lacks_is_resampled_and_named(tmp_path, rewrite):
    soundfile.write(tmp_path / "in.wav", sound(96_000), 96_000)
    path, notes = rewrite(tmp_path / "in.wav", "out.mp3")
    assert notes == ["resampled from 96000 to 48000 Hz, as mp3 requires"]
    assert len(soundfile.read(path)[0]) == 48_000


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32"])
def test_integers_saturate(tmp_path, rewrite, subtype):
    soundfile.write(tmp_path / "in.wav", np.tile([0.5, -0.5, 0.75, -0.75], 100), 8_000, subtype)
    path, notes = rewrite(tmp_path / "in.wav", "out.wav", lambda block: 2 * to_float(block))
    np.testing.assert_allclose(soundfile.read(path)[0], np.tile([1, -1], 200), atol=1 / 128)
    assert notes == ["200 samples above full scale were clipped"]


def test_integers_are_rounded_not_truncated(tmp_path, rewrite):
    soundfile.write(tmp_path / "in.wav", np.zeros(100), 8_000, "PCM_U8")
    path, _ = rewrite(tmp_path / "in.wav", "out.wav", lambda block: to_float(block) - 0.001)
    assert not soundfile.read(path)[0].any()


def test_change_of_depth_is_named(tmp_path, rewrite):
    soundfile.write(tmp_path / "in.wav", sound(1_000), 8_000, "FLOAT")
    path, notes = rewrite(tmp_path / "in.wav", "out.flac")
    assert soundfile.info(path).subtype == "PCM_24"
    assert notes == ["written as 24-bit, from 32-bit float"]


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_channel_layout_is_kept(make_audio, rewrite, suffix):
    source = make_audio("in.wav", sound(2_000, 6), 48_000, "pcm_s16le", layout="5.1(side)")
    assert decoder_of(rewrite(source, f"out.{suffix}")[0])[1] == "5.1(side)"


@pytest.mark.parametrize("suffix", ["m4a", "opus", "flac"])
@pytest.mark.parametrize("channels", [3, 6])
def test_talkers_on_unnamed_channels_stay_apart(tmp_path, rewrite, decode, suffix, channels):
    audio = sound(20_000, channels)
    soundfile.write(tmp_path / "in.wav", audio, 48_000)
    output, _ = decode(rewrite(tmp_path / "in.wav", f"out.{suffix}")[0])
    assert all(np.corrcoef(output[:, c], audio[:, c])[0, 1] > 0.9 for c in range(channels))


def test_too_many_channels_for_the_format_is_refused(tmp_path, rewrite):
    soundfile.write(tmp_path / "in.wav", sound(2_000, 3), 48_000)
    with pytest.raises(InputError, match="mp3 cannot hold 3 channels"):
        rewrite(tmp_path / "in.wav", "out.mp3")


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "mka", "opus"])
def test_tags_and_chapters_are_kept(make_audio, rewrite, suffix):
    source = make_audio("in.ogg", sound(48_000), 48_000, "libopus", tags=TAGS, chapters=CHAPTERS)
    path, notes = rewrite(source, f"out.{suffix}")
    with av.open(str(path)) as container:
        tags = container.metadata | container.streams.audio[0].metadata
        assert TAGS.items() <= {(key.lower(), value) for key, value in tags.items()}
        assert [c["metadata"]["title"] for c in container.chapters()] == ["Part 0", "Part 1"]
    assert notes == []


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "flac"])
def test_cover_art_is_kept(make_audio, rewrite, suffix):
    source = make_audio("in.flac", sound(48_000), 48_000, "flac", cover=True)
    path, notes = rewrite(source, f"out.{suffix}")
    assert packets(path, "video")[0][0] == packets(source, "video")[0][0]
    assert notes == []


def test_what_a_format_cannot_hold_is_named(make_audio, rewrite):
    tags = TAGS | {"mood": "calm"}
    source = make_audio(
        "in.mp3", sound(48_000), 48_000, "libmp3lame", tags=tags, chapters=CHAPTERS, cover=True
    )
    assert rewrite(source, "out.wav")[1] == ["dropped the tag mood; the chapters; the cover art"]


def test_field_recorder_keeps_its_timecode_and_its_ixml_is_named(make_audio, rewrite):
    tags = {"time_reference": "172800000", "description": "Scene 4"}
    source = make_audio(
        "in.wav", sound(1_000), 48_000, "pcm_s24le", tags=tags, options={"write_bext": "1"}
    )
    source.write_bytes(source.read_bytes() + b"iXML\x04\0\0\0<a/>")
    path, notes = rewrite(source, "out.wav")
    with av.open(str(path)) as container:
        assert container.metadata["time_reference"] == "172800000"
        assert container.metadata["comment"] == "Scene 4"
    assert notes == ["dropped the iXML chunk"]


def test_wav_has_room_to_pass_4_gb(tmp_path, rewrite):
    soundfile.write(tmp_path / "in.wav", sound(100), 8_000)
    header = rewrite(tmp_path / "in.wav", "out.wav")[0].read_bytes()
    assert b"JUNK\x1c\0\0\0" in header  # Becomes RF64's table of 64-bit sizes.


def packets(path, kind, index=0):
    with av.open(str(path)) as container:
        return [
            (bytes(packet), float((packet.pts or 0) * packet.time_base))
            for packet in container.demux(**{kind: index})
            if packet.size
        ]


@pytest.mark.parametrize(
    ("source_suffix", "suffix"),
    [("mp4", "mp4"), ("mp4", "mkv"), ("mkv", "mp4"), ("mov", "mov"), ("ts", "ts"), ("ts", "mp4")],
)
@pytest.mark.parametrize("start", [0, 24_000])
def test_video_is_copied_and_stays_in_sync(
    make_video, rewrite, decode, source_suffix, suffix, start
):
    audio = sound(96_000)
    source = make_video(f"in.{source_suffix}", {start: audio})
    path, notes = rewrite(source, f"out.{suffix}")

    def view(path):
        """The pictures, and their times counted from the start of the sound."""
        samples, first = decode(path)
        with av.open(str(path)) as container:
            frames = list(container.decode(video=0))
        onset = first + lag(samples, audio) / 48_000
        return [frame.to_ndarray() for frame in frames], [frame.time - onset for frame in frames]

    (pictures, times), (source_pictures, source_times) = view(path), view(source)
    np.testing.assert_array_equal(pictures, source_pictures)
    np.testing.assert_allclose(times, source_times, atol=0.002)
    assert notes == []


def test_gap_in_the_sound_of_a_video_becomes_silence(make_video, rewrite, decode):
    audio = sound(96_000)
    source = make_video("in.mkv", {0: audio[:48_000], 72_000: audio[48_000:]}, "pcm_f32le")
    output, _ = decode(rewrite(source, "out.mkv")[0])
    np.testing.assert_array_equal(output, np.insert(audio, 48_000, np.zeros((24_000, 1)), axis=0))


def test_rotation_is_kept(make_video, rewrite):
    path, _ = rewrite(make_video("in.mp4", {0: sound(48_000)}, rotation=90), "out.mp4")
    with av.open(str(path)) as container:
        assert next(container.decode(video=0)).rotation == 90


def test_further_tracks_are_copied_or_named(make_video, rewrite):
    source = make_video("in.mp4", {0: sound(48_000)}, second_track=True)
    path, notes = rewrite(source, "out.mp4")
    assert packets(path, "audio", 1) == packets(source, "audio", 1)
    assert notes == ["audio track 2 (fra) is copied, not cleaned"]
    assert rewrite(source, "out.wav")[1] == ["dropped the picture; audio track 2 (fra)"]


@pytest.mark.parametrize(
    ("source_suffix", "video", "suffix", "cause"),
    [
        ("mp4", "libx264", "webm", "webm files cannot hold the h264 picture"),
        ("mkv", "libvpx", "ts", "mpegts files cannot hold the vp8 picture"),
        ("mkv", "libvpx-vp9", "m2ts", "mpegts files cannot hold the vp9 picture"),
        ("flv", "flv", "mkv", "matroska files cannot hold the flv1 picture"),
        ("wmv", "wmv2", "mkv", "matroska files cannot hold the wmv2 picture"),
        ("avi", "libx264", "mp4", "it has B-frames, and avi files"),
        ("mp4", "libx264", "avi", "it has B-frames, and avi files"),
    ],
)
def test_picture_that_does_not_fit_is_refused_with_advice_that_works(
    make_video, rewrite, source_suffix, video, suffix, cause
):
    source = make_video(f"in.{source_suffix}", {0: sound(48_000)}, video=video)
    with pytest.raises(InputError, match=rf"{cause}.* Write \.{source_suffix},"):
        rewrite(source, f"out.{suffix}")
    path, _ = rewrite(source, f"out.{source_suffix}")
    with av.open(str(path)) as container:
        assert len(list(container.decode(video=0))) == 30


def test_h264_without_b_frames_keeps_its_times_through_avi(make_video, rewrite):
    source = make_video("in.mov", {0: sound(48_000)}, "pcm_s16le", b_frames=0)
    path, _ = rewrite(rewrite(source, "between.avi")[0], "out.mkv")
    with av.open(str(path)) as container:
        times = [frame.time for frame in container.decode(video=0)]
    np.testing.assert_allclose(times, np.arange(30) / 10, atol=0.002)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_aspect_ratio_of_the_container_is_kept_or_named(tmp_path, make_video, rewrite, suffix):
    square, source = make_video("square.mp4", {0: sound(48_000)}), tmp_path / "wide.mp4"
    with av.open(str(square)) as old, av.open(str(source), "w") as new:
        tracks = [new.add_stream_from_template(track) for track in old.streams]
        tracks[0].cctx.sample_aspect_ratio = Fraction(2)
        for packet in old.demux():
            if packet.size:
                packet.stream = tracks[packet.stream_index]
                new.mux(packet)
    path, notes = rewrite(source, f"out.{suffix}")
    with av.open(str(path)) as container:
        is_kept = container.streams.video[0].sample_aspect_ratio == 2
    assert (is_kept, notes) == (
        (False, ["dropped the aspect ratio"]) if suffix == "ts" else (True, [])
    )
