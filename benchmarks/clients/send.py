"""`voxsieve send` over loopback. Name `memory` or `outage`, or neither for both."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

VOXSIEVE = [sys.executable, "-m", "voxsieve"]
SAMPLE = Path(__file__).parents[2] / "samples/noisy.flac"
RATE = 16_000
# A child's peak memory starts from its parent's, so a small process does the launching.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@contextmanager
def serving(port):
    command = [*VOXSIEVE, "serve", "--port", str(port), "--drain-seconds", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stderr if "ready on" in line)
            yield server
        finally:
            server.kill()


def write(path, minutes, sample_rate, channels):
    audio, native_rate = soundfile.read(SAMPLE)
    audio = resample_poly(audio, sample_rate, native_rate).clip(-1, 1)
    audio = np.stack([np.roll(audio, 9999 * index) for index in range(channels)], axis=1)
    with soundfile.SoundFile(path, "w", sample_rate, channels) as file:
        while left := minutes * 60 * sample_rate - file.frames:
            file.write(audio[:left])


def peak_mb(command):
    peak = int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]))
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


class Bench:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = folder
        self.source, self.local, self.remote = (folder / f"{name}.wav" for name in "abc")
        self.denoise = [*VOXSIEVE, "denoise", self.source, "-o", self.local, "--overwrite"]
        self.send = [*VOXSIEVE, "send", self.source, "-o", self.remote, "--overwrite"]
        self.send += ["--server", f"http://127.0.0.1:{self.port}"]

    def memory(self):
        with serving(self.port):
            for minutes in (1, 60):
                write(self.source, minutes, RATE, 1)
                print(f"{minutes} min: send peaks at {peak_mb(self.send):.0f} MB", flush=True)

    def outage(self):
        write(self.source, 10, RATE, 1)
        subprocess.run(self.denoise, check=True)
        wanted = soundfile.read(self.local)[0]
        for stop in (subprocess.Popen.terminate, subprocess.Popen.kill):
            self._interrupt(stop)
            got = soundfile.read(self.remote)[0]
            errors = ((got - wanted) ** 2).reshape(-1, RATE).mean(axis=1)
            below_db = 10 * np.log10(np.mean(wanted**2) / (errors + 1e-20))
            print(
                f"{stop.__name__}: {len(got)} of {len(wanted)} samples. In the worst second the "
                f"difference from denoise is {below_db.min():.0f} dB below the speech. "
                f"It is less than 50 dB below for {np.sum(below_db < 50)} s."
            )

    def _interrupt(self, stop):
        """Stop the server about halfway through the output, and start another."""
        half = self.source.stat().st_size / 2
        with serving(self.port) as server:
            sending = subprocess.Popen(self.send)
            while sum(path.stat().st_size for path in self.folder.glob(".voxsieve-*")) < half:
                if sending.poll() is not None:
                    raise SystemExit("send ended too soon")
                time.sleep(0.02)
            stop(server)
            server.wait()
        with serving(self.port):
            if sending.wait():
                raise SystemExit("send failed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name))
        for part in sys.argv[1:] or ["memory", "outage"]:
            getattr(bench, part)()
