"""Try each limit with an input that passes it, and each way that writing can fail.

Every case runs in a process of its own, under a cap on memory and on processor time. It passes if
it ends with the expected status and words, with no traceback, and leaves no file behind.
The full and the read-only disk need Linux's `unshare`.
"""

import json
import os
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import onnx
import psutil
import soundfile

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

import graphs  # noqa: E402
from serving import Command  # noqa: E402

MEMORY_BYTES, CPU_SECONDS = 3 << 30, 30
VOXSIEVE = f"{sys.executable} -m voxsieve"
CLEAN = f"{VOXSIEVE} denoise noisy.wav -o"
SCORE = f"{VOXSIEVE} evaluate --json --noisy {ROOT}/samples/noisy.flac"
ON_DISK = "unshare -rm sh -c 'mount -t tmpfs -o {} disk out; {}; s=$?; ls -A out; exit $s'"

COMMANDS = {
    "A rate of 2 GHz": (f"{VOXSIEVE} denoise fast.wav -o out/a.wav", 1, "sample rate"),
    "500 channels": (f"{VOXSIEVE} denoise wide.wav -o out/a.wav", 1, "channels"),
    "65,535 channels": (f"{VOXSIEVE} denoise widest.wav -o out/a.wav", 1, "header is damaged"),
    "Days of FLAC to score": (f"{VOXSIEVE} evaluate --noisy days.flac", 1, "too long"),
    "Days of gaps to score": (f"{VOXSIEVE} evaluate --noisy days.mka", 1, "too long"),
    "A window of 10^9 samples": (f"{CLEAN} out/a.wav --model window.onnx", 1, "window_samples"),
    "A state of over 300 MB": (f"{CLEAN} out/a.wav --model state.onnx", 1, "would hold"),
    "Metadata nested 10^6 deep": (f"{CLEAN} out/a.wav --model nested.onnx", 1, "damaged"),
    "Weights in another file": (f"{CLEAN} out/a.wav --model split.onnx", 1, "another file"),
    "A graph that asks for 4 TB": (f"{CLEAN} out/a.wav --model greedy.onnx", 1, "does not run"),
    "A graph that never ends": (f"{CLEAN} out/a.wav --model endless.onnx", 1, "takes over"),
    "A full disk": (ON_DISK.format("size=64k", f"{CLEAN} out/a.flac"), 1, "No space"),
    "A read-only disk": (ON_DISK.format("ro", f"{CLEAN} out/a.wav"), 1, "Read-only"),
    "Audio to a full output": (f"{CLEAN} - >/dev/full", 1, "No space"),
    "A table to a full output": (f"{VOXSIEVE} models >/dev/full", 1, "No space"),
    "Scores to a full output": (f"{SCORE} >/dev/full", 1, "No space"),
    "Scores to a closed pipe": (f"set -o pipefail; {SCORE} | true", 141, ""),
    "Audio to a closed pipe": (f"set -o pipefail; {CLEAN} - | true", 141, ""),
}


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("PYTHONUNBUFFERED", None)  # It would hide failures at exit.
        Path("out").mkdir()
        _make_audio()
        _make_models()
        passed = [_run(name, *case) for name, case in COMMANDS.items()]
        endless = f"exec {VOXSIEVE} denoise days.flac -o out/a.flac"
        passed.append(_run("Ctrl-C in days of FLAC", endless, 130, "interrupted", interrupt=True))
        passed += _try_server()
    return not all(passed)


def _run(name: str, command: str, status: int, words: str, interrupt: bool = False) -> bool:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        ["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=cap
    ) as process:
        while interrupt and process.poll() is None:
            time.sleep(0.1)
            if any(path.stat().st_size for path in Path("out").iterdir()):
                process.send_signal(signal.SIGINT)
                break
        said, left = process.stderr.read().decode(), process.stdout.read()
        _, code, usage = os.wait4(process.pid, 0)
    ended = (
        os.waitstatus_to_exitcode(code) == status and not left and not any(Path("out").iterdir())
    )
    is_named = words in said and said.count("\n") <= 1
    return _report(name, ended and is_named, usage.ru_utime + usage.ru_stime, said)


def _try_server() -> list[bool]:
    command = Command(Path("server.log").resolve(), [], {})
    try:
        server, worker = command.ready(), psutil.Process(command.process.pid)
        worker.rlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))

        def upload(name: str) -> str:
            return server.http.post("/v1/denoise", content=Path(name).read_bytes()).text

        def talk(message: str | bytes, query: str = "sample_rate=16000") -> str:
            return json.dumps(server.talk([message], query).texts[-1])

        def cpu_seconds() -> float:
            return sum(sum(own.cpu_times()[:2]) for own in [worker, *worker.children()])

        cases = {
            "Upload: a rate of 2 GHz": (lambda: upload("fast.wav"), "sample rate"),
            "Upload: 500 channels": (lambda: upload("wide.wav"), "channels"),
            "Upload: days of FLAC": (lambda: upload("days.flac"), "too_big"),
            "Upload: days of gaps": (lambda: upload("days.mka"), "too_big"),
            "Stream: JSON 4,000 deep": (lambda: talk("[" * 4000), "bad_data"),
            "Stream: JSON 10^6 deep": (lambda: talk("[" * 10**6), "too_big"),
            "Stream: a message of 5 MiB": (lambda: talk(bytes(5 << 20)), "too_big"),
            "Stream: a huge rate": (lambda: talk(b"", f"sample_rate={10**99}"), "bad_settings"),
            "Stream: a good one after all these": (lambda: talk('{"type": "end"}'), "done"),
        }
        passed = []
        for name, (attempt, words) in cases.items():
            before, said = cpu_seconds(), attempt()
            seconds = cpu_seconds() - before
            passed.append(_report(name, words in said and seconds < CPU_SECONDS, seconds, said))
        return passed
    finally:
        command.process.terminate()
        command.process.wait()


def _report(name: str, passed: bool, seconds: float, said: str) -> bool:
    print(f"{'ok' if passed else 'FAILED':6} {name:36} {seconds:4.1f} s  {said.strip()[-200:]}")
    return passed


def _make_audio() -> None:
    noisy, _ = soundfile.read(ROOT / "samples/noisy.flac")
    soundfile.write("noisy.wav", noisy, 192_000)
    claims = {"fast": (1, 2**31 - 1), "wide": (500, 8000), "widest": (65_535, 8000)}
    for name, (channels, rate) in claims.items():
        form = struct.pack("<IHHIIHH", 16, 1, channels, rate, 0, 2 * channels % 65_536, 16)
        body = b"WAVEfmt " + form + b"data" + struct.pack("<I", 200_000) + bytes(200_000)
        Path(f"{name}.wav").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    with soundfile.SoundFile("days.flac", "w", 8000, 1) as file:
        for _ in range(48):
            file.write(np.zeros(3600 * 8000, np.int16))
    with av.open("days.mka", "w") as container:
        track = container.add_stream("pcm_s16le", 16_000)
        track.codec_context.layout = "mono"
        for hours in range(0, 500, 5):
            frame = av.AudioFrame.from_ndarray(np.ones((1, 160), np.int16), "s16", "mono")
            frame.sample_rate, frame.time_base = 16_000, Fraction(1, 16_000)
            frame.pts = hours * 3600 * 16_000
            container.mux(track.encode(frame))


def _make_models() -> None:
    sizes = {"sample_rate": 8000, "hop_samples": 4096, "window_samples": 16_384}
    whole = onnx.load(graphs.write_model("state.onnx", look_ahead_frames=200, **sizes))
    described = json.loads(whole.metadata_props[0].value) | {"window_samples": 10**9}
    graphs.write_model("window.onnx", metadata={"voxsieve": json.dumps(described)})
    graphs.write_model("nested.onnx", metadata={"voxsieve": "[" * 10**6})
    graphs.write_model_in_two_files("split.onnx")
    graphs.write_endless_model("endless.onnx")
    greedy = onnx.load(graphs.write_model("greedy.onnx"))
    greedy.graph.initializer.append(onnx.numpy_helper.from_array(np.array([10**6] * 2), "size"))
    greedy.graph.node[-1].CopyFrom(
        onnx.helper.make_node("ConstantOfShape", ["size"], ["next_state"])
    )
    onnx.save(greedy, "greedy.onnx")


if __name__ == "__main__":
    sys.exit(main())
