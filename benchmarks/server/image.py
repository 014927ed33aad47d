"""Builds the image with buildah, runs it read-only, streams through it, and stops it.

Run it as root. Arguments after `--` go to `buildah build`, such as `--build-arg BASE_IMAGE=...`.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import psutil
from callers import as_wav, noisy_speech
from launching import free_port, wait_until_ready
from websockets.sync.client import connect

import voxsieve

ROOT = Path(__file__).parents[2]
IMAGE = "localhost/voxsieve-check"
TRAINING_LIBRARIES = ["torch", "sklearn", "matplotlib", "onnx"]


def buildah(*arguments: object) -> str:
    command = ["buildah", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def confirm(claim: str, holds: object) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def check_serving(port: int, token: str) -> None:
    audio, headers = noisy_speech(16_000), {"Authorization": f"Bearer {token}"}
    expected = voxsieve.denoise(audio, 16_000).tobytes()
    url = f"ws://127.0.0.1:{port}/v1/stream?sample_rate=16000"
    with connect(url) as websocket:
        confirm("it needs the token", json.loads(websocket.recv())["cause"] == "bad_token")
    with connect(url, additional_headers=headers) as websocket:
        websocket.send(audio.tobytes())
        websocket.send('{"type": "end"}')
        output = b"".join(message for message in websocket if isinstance(message, bytes))
    confirm("a stream equals denoise", output == expected)
    url = f"http://127.0.0.1:{port}/v1/denoise"
    response = httpx.post(url, content=as_wav(audio).getvalue(), headers=headers, timeout=120)
    confirm("an upload equals denoise", response.content.endswith(expected))


def check_container(container: str, log_path: Path) -> None:
    config = json.loads(buildah("inspect", "--type", "image", IMAGE))["Docker"]["config"]
    root, port = Path(buildah("mount", container)), free_port()
    [packages] = root.glob("opt/voxsieve/lib/*/site-packages")
    confirm("no training library", not any((packages / n).exists() for n in TRAINING_LIBRARIES))
    # buildah has no --read-only, so all that the server could write to is mounted read-only.
    run = [
        "run",
        "--env",
        f"VOXSIEVE_PORT={port}",
        "--mount",
        "type=tmpfs,destination=/tmp,tmpfs-mode=1777",
    ]
    for folder in ("opt", "usr", "var", "home"):
        run += ["--volume", f"{root / folder}:/{folder}:ro"]
    run += [container, "--"]
    started = time.monotonic()
    with log_path.open("w") as log:
        command = ["buildah", *run, *config["Entrypoint"], *config["Cmd"]]
        process = subprocess.Popen(command, stderr=log)
    try:
        wait_until_ready(process, port)
        print(f"ready after {time.monotonic() - started:.0f} s")
        server = psutil.Process(process.pid).children(recursive=True)[-1]
        confirm("it is not root", server.uids().effective != 0)
        buildah(*run, *config["Healthcheck"]["Test"][1:])
        print("ok: its health check passes")
        [token] = re.findall(r"VOXSIEVE_TOKEN=(\S+)", log_path.read_text())
        check_serving(port, token)
        server.terminate()
        confirm("SIGTERM ends it with status 0", process.wait(60) == 0)
    finally:
        process.terminate()
        print(log_path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_arguments", nargs="*")
    # The OCI format has no health check.
    buildah("build", "--format", "docker", "-t", IMAGE, *parser.parse_args().build_arguments, ROOT)
    container = buildah("from", IMAGE)
    try:
        with tempfile.TemporaryDirectory() as folder:
            check_container(container, Path(folder) / "log")
    finally:
        buildah("rm", container)
        buildah("rmi", IMAGE)


if __name__ == "__main__":
    main()
