"""Clients that must not be felt by the live ones. Each runs until killed, and counts its audio."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Process, Value
from typing import Any

import httpx
import numpy as np
from callers import Caller, as_wav, noisy_speech
from websockets.frames import Frame, Opcode

BYTES_PER_SECOND = 32_000
UPLOAD_SECONDS = 3600


def flood(port: int, served: Any, message_bytes: int, query: str = "") -> None:
    caller = Caller(port, query=query)

    def read() -> None:
        while data := caller.socket.recv(1 << 20):
            served.value += len(data) / BYTES_PER_SECOND

    threading.Thread(target=read, daemon=True).start()
    _send_for_ever(caller, message_bytes)


def never_read(port: int, served: Any) -> None:
    _send_for_ever(Caller(port), 640)


def long_wav() -> io.BytesIO:
    return as_wav(np.resize(noisy_speech(16_000), UPLOAD_SECONDS * 16_000))


def upload(port: int, served: Any, file: io.BytesIO) -> None:
    while True:
        file.seek(0)
        url = f"http://127.0.0.1:{port}/v1/denoise"
        with httpx.stream("POST", url, content=file, timeout=None) as response:
            for piece in response.raise_for_status().iter_raw():
                served.value += len(piece) / BYTES_PER_SECOND


def _send_for_ever(caller: Caller, message_bytes: int) -> None:
    audio = np.resize(noisy_speech(16_000), message_bytes // 2).tobytes()
    frame = Frame(Opcode.BINARY, audio).serialize(mask=True)
    burst = frame * max(100_000 // len(frame), 1)
    with suppress(ConnectionError):
        while True:
            caller.socket.sendall(burst)


@contextmanager
def disturbing(port: int, nuisance: Any, *arguments: object) -> Iterator[Any]:
    """Run a nuisance in a process of its own. Yield the seconds of audio it has had back."""
    served = Value("d", 0.0, lock=False)
    process = Process(target=nuisance, args=(port, served, *arguments))
    process.start()
    os.setpriority(os.PRIO_PROCESS, process.pid or 0, 10)  # It shares the timing client's core.
    try:
        yield served
    finally:
        process.kill()
        process.join()
