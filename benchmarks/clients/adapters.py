"""The processor time of each adapter beside `stream.process`, on the same frames."""

import asyncio
import statistics
import time
from pathlib import Path

import numpy as np
import soundfile
from livekit.rtc import AudioFrame
from scipy.signal import resample_poly

import voxsieve
from voxsieve.clients.adapters.livekit import VoxsieveProcessor
from voxsieve.clients.adapters.pipecat import VoxsieveFilter

SAMPLE = Path(__file__).parents[2] / "samples/noisy.flac"
CASES = [(8_000, 10), (16_000, 10), (16_000, 20), (24_000, 50), (48_000, 10)]  # Hz, and ms a frame.
ROUNDS = 41  # The three take turns, so that a change in the machine's speed hits them alike.


async def compare(sample_rate, frame_ms):
    audio, native_rate = soundfile.read(SAMPLE, frames=32_000)
    audio = (resample_poly(audio, sample_rate, native_rate).clip(-1, 1) * 32767).astype(np.int16)
    length = sample_rate * frame_ms // 1000
    chunks = list(audio[: len(audio) // length * length].reshape(-1, length))
    packets = [chunk.tobytes() for chunk in chunks]
    frames = [AudioFrame(bytearray(packet), sample_rate, 1, length) for packet in packets]
    stream = voxsieve.load().stream(sample_rate)
    audio_filter, processor = VoxsieveFilter(), VoxsieveProcessor()
    await audio_filter.start(sample_rate)
    rows = []
    for _ in range(ROUNDS):
        times = [time.process_time()]
        plain = [stream.process(chunk) for chunk in chunks]
        times.append(time.process_time())
        filtered = [await audio_filter.filter(packet) for packet in packets]
        times.append(time.process_time())
        processed = [processor._process(frame) for frame in frames]
        times.append(time.process_time())
        if not b"".join(plain) == b"".join(filtered) == b"".join(f.data for f in processed):
            raise SystemExit("the samples differ")
        base, pipecat, livekit = np.diff(times)
        rows.append((base / len(chunks), pipecat / base - 1, livekit / base - 1))
    base, pipecat, livekit = map(statistics.median, zip(*rows, strict=True))
    name = f"{sample_rate // 1000} kHz, {frame_ms} ms"
    print(f"| {name} | {base * 1e6:.0f} µs | {pipecat:+.0%} | {livekit:+.0%} |")


if __name__ == "__main__":
    print("| Frames | `stream.process` | pipecat | LiveKit |\n|---|---|---|---|")
    for case in CASES:
        asyncio.run(compare(*case))
