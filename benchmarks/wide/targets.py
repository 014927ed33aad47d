"""The targets that processor time can judge, even on a busy machine."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import httpx
import numpy as np
import soundfile
import soxr
from launching import VOXSIEVE as SERVE
from launching import running
from meter import VOXSIEVE, command, processor_time
from peers import RNNOISE

import voxsieve

CLIPS = 2000
PEER_CLIPS = 40  # Its time is scaled up by the audio's length.


def one_stream(recordings, folder):
    chunks = list(recordings.take(2, dtype=np.float32).reshape(-1, 160))
    stream, audio = voxsieve.load().stream(16_000), recordings.take(2, 48_000, dtype=np.float32)
    jobs = [lambda: list(map(stream.process, chunks)), partial(RNNOISE.open(), audio)]
    times = np.array([list(map(processor_time, jobs)) for _ in range(22)][1:]) / len(chunks) * 1e6
    own, peer = np.median(times, axis=0)
    ratio = np.median(times[:, 1] / times[:, 0])
    yield "One stream", f"{own:.0f} µs, and pyrnnoise {peer:.0f}: {ratio:.2f} times as fast"


def long_files(recordings, folder):
    """Against `Stream.process` on 2 s blocks. A server's time counts, and so does start-up."""
    source, output = folder / "long.wav", folder / "clean.wav"
    with running(SERVE) as (port, _):
        url = f"http://127.0.0.1:{port}"

        def upload():
            with (
                source.open("rb") as body,
                httpx.stream("POST", f"{url}/v1/denoise", content=body, timeout=None) as reply,
                output.open("wb") as file,
            ):
                file.writelines(reply.raise_for_status().iter_raw())

        jobs = {
            "`voxsieve denoise`": partial(command, "denoise", source, "-o", output, "--overwrite"),
            "Upload": upload,
            "`send`": partial(
                command, "send", source, "-o", output, "--overwrite", "--server", url
            ),
        }
        for minutes, rate, channels in [(60, 16_000, 1), (20, 48_000, 2)]:
            recordings.write(source, 60 * minutes, rate, channels)
            stream, block = voxsieve.load().stream(rate), recordings.take(2, rate, channels)
            for name, job in jobs.items():
                spent, engine = _beside(job, partial(stream.process, block))
                ratio = spent / (30 * minutes * engine)
                case = f"{name}, {minutes} min of {channels} channel(s) at {rate:,} Hz"
                yield case, f"{spent:.1f} s, {ratio:.2f} times the engine"


def _beside(job, reference):
    """Return a job's processor time, and the mean of a reference's, sampled while the job runs."""
    samples = []

    def both():
        with ThreadPoolExecutor(1) as pool:
            running_job = pool.submit(job)
            while not samples or wait([running_job], 0.15).not_done:
                reference()  # Warms the cache.
                began = time.thread_time()
                reference()
                samples.append(time.thread_time() - began)
            running_job.result()

    reference()
    began = time.thread_time()
    total = processor_time(both)
    return total - (time.thread_time() - began), statistics.mean(samples)


def clips(recordings, folder, timer=processor_time):
    """The loop reads, resamples to 48 kHz, calls RNNoise's C function, resamples and writes."""
    source = folder / "clips"
    seconds = recordings.write_clips(source, CLIPS)
    files, clean = sorted(source.iterdir())[:PEER_CLIPS], RNNOISE.open()

    def loop():
        for file in files:
            audio, rate = soundfile.read(file, dtype="float32")
            speech = soxr.resample(clean(soxr.resample(audio, rate, 48_000)), 48_000, rate)
            soundfile.write(folder / file.name, speech, rate)

    share = sum(soundfile.info(file).duration for file in files) / seconds
    job = partial(command, "denoise", source, "-o", folder / "clean")
    before, own, after = timer(loop), timer(job), timer(loop)
    peer = statistics.mean([before, after]) / share
    yield (
        f"{CLIPS:,} clips",
        f"{own:.1f} s, and the loop {peer:.0f} s: {peer / own:.1f} times as fast",
    )


def scaling(recordings, folder):
    source, output = folder / "long.wav", folder / "clean.wav"

    def measure(*arguments):
        peaks = []
        seconds = processor_time(lambda: peaks.append(command(*arguments, "--overwrite")))
        return f"{seconds:.1f} s, {peaks[0]:.0f} MB"

    for minutes in (6, 60, 600):
        recordings.write(source, 60 * minutes)
        yield f"A file of {minutes} min", measure("denoise", source, "-o", output)
    for count in (CLIPS // 10, CLIPS):
        recordings.write_clips(source := folder / str(count), count)
        yield f"A folder of {count:,} clips", measure("denoise", source, "-o", f"{source}-clean")


def start(recordings, folder, timer=processor_time):
    for name, words in {
        "`import voxsieve`": [sys.executable, "-c", "import voxsieve"],
        "`voxsieve --help`": [*VOXSIEVE, "--help"],
    }.items():
        job = partial(subprocess.run, words, check=True, capture_output=True)
        yield name, f"{statistics.median(timer(job) for _ in range(7)):.2f} s"
