"""Every interface, with one thing changed at a time from `default` on 16 kHz mono int16."""

import asyncio
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from callers import call
from launching import VOXSIEVE as SERVE
from launching import running
from meter import command
from peers import RNNOISE

import voxsieve
from voxsieve.clients.microphone.cleaner import LocalCleaner
from voxsieve.models import synthesis
from voxsieve.models.bundled import bundled_models
from voxsieve.server.protocol import parse_options
from voxsieve.server.session import Session
from voxsieve.server.steps import run_steps
from voxsieve.streaming.encodings import ENCODINGS

RATES = [8_000, 16_000, 22_050, 48_000]
FOREST = Path(__file__).parents[2] / "tests/models/formats/forest-1.onnx"


def python(meter, recordings, folder):
    def live(name, chunk, seconds, model="default", rate=16_000, streams=1, **form):
        audio, model = recordings.take(seconds, rate, **form), voxsieve.load(model)
        chunks = [audio[start : start + chunk] for start in range(0, len(audio), chunk)]
        own = [model.stream(rate) for _ in range(streams)]

        def job():
            for chunk in chunks:
                if streams == 1:
                    own[0].process(chunk)
                else:
                    voxsieve.process_many(own, [chunk] * streams)

        meter.add(name, job, audio.size / rate * streams)

    def whole(name, seconds, model="default", rate=16_000, **form):
        audio, model = recordings.take(seconds, rate, **form), voxsieve.load(model)
        meter.add(name, partial(voxsieve.denoise, audio, rate, model=model), audio.size / rate)

    peer = partial(RNNOISE.open(), recordings.take(1, 48_000, dtype=np.float32))
    meter.add("pyrnnoise, the C call alone", peer, 1)
    for chunk, seconds in [(1, 0.1), (16, 0.5), (160, 2), (1600, 5), (16_000, 20), (960_000, 60)]:
        live(f"`process`, chunks of {chunk:,} samples", chunk, seconds)
    live("`process`, 10 ms of float32", 160, 2, dtype=np.float32)
    live("`process`, 10 ms of stereo", 160, 2, channels=2)
    for streams in (16, 128, 1000):
        live(f"`process_many`, {streams:,} streams", 160, 20 / streams, streams=streams)
    for rate in RATES:
        live(f"`process`, 10 ms at {rate:,} Hz", rate // 100, 2, rate=rate)
        whole(f"`denoise`, 20 s at {rate:,} Hz", 20, rate=rate)
    whole("`denoise`, 1 s", 1)
    whole("`denoise`, 20 s of stereo", 20, channels=2)
    whole("`denoise`, 20 s of float64", 20, dtype=np.float64)
    for model in [*(name for name in bundled_models() if name != "default"), FOREST]:
        name = Path(model).stem
        live(f"`{name}`, 10 ms chunks", 160, 0.5, model)
        live(f"`{name}`, 16 streams", 160, 0.1, model, streams=16)
        for rate in (16_000, 48_000):
            whole(f"`{name}`, `denoise` at {rate:,} Hz", 2, model, rate)


def edges(meter, recordings, folder):
    """The microphone's cleaner and the adapters, without devices or frameworks' own loops."""
    from livekit.rtc import AudioFrame

    from voxsieve.clients.adapters.livekit import VoxsieveProcessor
    from voxsieve.clients.adapters.pipecat import VoxsieveFilter

    blocks = recordings.take(2, 48_000, dtype=np.float32).reshape(-1, 480)
    cleaner = LocalCleaner(voxsieve.load(), 48_000, None, lambda *_: None)
    meter.add("Microphone's cleaner", lambda: [cleaner.submit(block, None) for block in blocks], 2)

    packets = [chunk.tobytes() for chunk in recordings.take(2).reshape(-1, 160)]
    frames = [AudioFrame(bytearray(packet), 16_000, 1, 160) for packet in packets]
    processor, audio_filter = VoxsieveProcessor(), VoxsieveFilter()
    meter.add("LiveKit, 10 ms frames", lambda: list(map(processor._process, frames)), 2)

    async def filter_all():
        return [await audio_filter.filter(packet) for packet in packets]

    with asyncio.Runner() as runner:
        runner.run(audio_filter.start(16_000))
        meter.add("pipecat, 10 ms frames", lambda: runner.run(filter_all()), 2)


def protocol(meter, recordings, folder):
    """The server's work for 64 callers with 20 ms messages, less the sockets."""

    def job(sessions, messages):
        for message in messages:
            for session in sessions:
                session.receive_audio(message)
            steps = [session.take(4) for session in sessions]
            for session, step, result in zip(sessions, steps, run_steps(steps), strict=True):
                session.answer(step, *result)
                session.outbox.clear()

    cases = [(name, "") for name in ENCODINGS]
    for name, more in cases + [("s16le", f"&{o}") for o in ("output=both", "events=speech")]:
        encoding, options = ENCODINGS[name], f"encoding={name}{more}"
        chunks = recordings.take(0.4, dtype=encoding.dtype).reshape(-1, 320)
        settings = parse_options(f"sample_rate=16000&{options}")
        sessions = [Session(settings, voxsieve.load()) for _ in range(64)]
        work = partial(job, sessions, list(map(encoding.encode, chunks)))
        meter.add(f"Protocol, `{options}`", work, 0.4 * len(sessions))


def sockets(meter, recordings, folder):
    """The worker's time alone. With 1,000 callers it is saturated, and answers late."""
    with running([*SERVE, "--max-streams", "1000"]) as (port, server):

        def worker_time(job):
            before = sum(server.cpu_times()[:2])
            job()
            return sum(server.cpu_times()[:2]) - before

        for streams, rate in [*((n, 16_000) for n in (1, 16, 128, 1000)), (128, 48_000)]:
            job, name = partial(call, port, streams, 1, rate), f"{streams:,} at {rate:,} Hz"
            meter.add(f"WebSocket, {name}", job, 2 * streams, rounds=1, timer=worker_time)


def files(meter, recordings, folder):
    """Whole commands, with their start-up."""
    for name, seconds, rate, channels, subtype in [
        ("1 s.wav", 1, 16_000, 1, None),
        ("10 min.wav", 600, 16_000, 1, None),
        ("10 min.flac", 600, 16_000, 1, None),
        ("10 min.mp3", 600, 16_000, 1, None),
        ("10 min of µ-law at 8 kHz.wav", 600, 8_000, 1, "ULAW"),
        ("5 min of 24-bit stereo at 48 kHz.wav", 300, 48_000, 2, "PCM_24"),
    ]:
        source = recordings.write(folder / name, seconds, rate, channels, subtype)
        job = partial(command, "denoise", source, "-o", folder / f"clean {name}")
        meter.add(f"`voxsieve denoise`, {name}", job, seconds * channels, rounds=1)


def learning(meter, recordings, folder):
    """For each 10 ms of audio that is scored, or mixed to train on."""
    speech, noise = folder / "speech", folder / "noise"
    for place in (speech, noise):
        place.mkdir()
    for index in range(4):
        soundfile.write(speech / f"{index}.wav", recordings.take(5, start=5 * index), 16_000)
        soundfile.write(noise / f"{index}.wav", synthesis.noise(10, 16_000, index), 16_000)
    sources = ["--speech", speech, "--noise", noise]
    for model in ("default", "svm"):
        job = partial(command, "evaluate", "--model", model, *sources, "--snr-db", 0)
        meter.add(f"`voxsieve evaluate`, `{model}`, 20 s", job, 20, rounds=1)
    small = ["--audio-minutes", 1, "--support-vectors", 64, "-o", folder / "svm.onnx"]
    job = partial(command, "train", "svm", *sources, *small)
    meter.add("`voxsieve train svm`, 1 min", job, 60, rounds=1)
