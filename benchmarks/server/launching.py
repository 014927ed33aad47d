"""Starts a server for a benchmark, on a core of its own."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

HERE = Path(__file__).parent
VOXSIEVE = [sys.executable, "-m", "voxsieve", "serve"]
BASELINE = [sys.executable, "-m", "uvicorn", "baseline:app", "--app-dir", str(HERE)]
BASELINE += ["--ws-per-message-deflate", "false"]
SERVER_CORE, *OTHER_CORES = sorted(os.sched_getaffinity(0))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until_ready(process: subprocess.Popen[bytes], port: int) -> None:
    while process.poll() is None:
        try:
            httpx.get(f"http://127.0.0.1:{port}/readyz").raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(0.2)
    raise SystemExit(f"{process.args!r} ended with status {process.returncode}")


@contextmanager
def running(command: list[str]) -> Iterator[tuple[int, psutil.Process]]:
    """Yield the port and the process. Its children share its core, and this process leaves it."""
    port = free_port()
    os.sched_setaffinity(0, [SERVER_CORE])
    process = subprocess.Popen(
        [*command, "--port", str(port)], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    os.sched_setaffinity(0, OTHER_CORES)
    try:
        wait_until_ready(process, port)
        yield port, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()
        os.sched_setaffinity(0, [SERVER_CORE, *OTHER_CORES])
