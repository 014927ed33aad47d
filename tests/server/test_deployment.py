"""The shipped nginx file under real nginx, and what the manifests must agree on."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
import signals
import yaml
from serving import Transcript, wait_for
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import voxsieve
from voxsieve.server.service import LAST_SECONDS

DEPLOY = Path(__file__).parents[2] / "server/deploy"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
TOKEN = {"Authorization": "Bearer shared"}


class Front:
    def __init__(self, port, certificate):
        self.address = f"localhost:{port}"
        self.trust = ssl.create_default_context(cafile=certificate)
        # The threaded client can hang when a TLS 1.3 ticket arrives as it writes its request.
        self.trust.maximum_version = ssl.TLSVersion.TLSv1_2

    def connect(self):
        return connect(
            f"wss://{self.address}/v1/stream?sample_rate=16000",
            ssl=self.trust,
            origin=f"https://{self.address}",
            additional_headers=TOKEN,
            proxy=None,
            max_queue=None,
        )

    def request(self, method, path, **options):
        url = f"https://{self.address}{path}"
        return httpx.request(
            method, url, headers=TOKEN, verify=self.trust, trust_env=False, timeout=120, **options
        )


@pytest.fixture
def nginx(tmp_path):
    """Runs the shipped file, with only its addresses and paths changed."""
    signals.need(NGINX and shutil.which("openssl"), "needs nginx and openssl")
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    make += " -addext subjectAltName=DNS:localhost -keyout key.pem -out certificate.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    @contextmanager
    def run(first_port, second_port):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        text = (DEPLOY / "nginx.conf").read_text()
        for shipped, local in {
            "voxsieve-1:8000": f"127.0.0.1:{first_port}",
            "voxsieve-2:8000": f"127.0.0.1:{second_port}",
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/nginx/tls": str(tmp_path),
            "/dev/stdout": "access.log",
            "http {": "http {" + "".join(f"{kind}_temp_path {kind};" for kind in kinds),
        }.items():
            assert shipped in text
            text = text.replace(shipped, local)
        (tmp_path / "nginx.conf").write_text(text)
        options = ["-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        process = subprocess.Popen([NGINX, *options, "-g", "daemon off; pid nginx.pid;"])
        try:
            wait_for(lambda: is_listening() or process.poll() is not None)
            yield Front(port, tmp_path / "certificate.pem")
        finally:
            process.terminate()
            process.wait()

    return run


def test_nginx_spreads_calls_and_passes_on_1013_when_all_are_full(nginx, start_server):
    servers = [start_server(max_streams=limit, token="shared") for limit in (2, 4)]
    with nginx(*(server.port for server in servers)) as front, ExitStack() as stack:
        for expected in ([1, 1], [2, 2], [2, 4]):
            for _ in range(2):
                assert json.loads(stack.enter_context(front.connect()).recv())["type"] == "ready"
            assert [server.metric("streams") for server in servers] == expected
        with front.connect() as newcomer:
            Transcript(newcomer).assert_refused(1013, "full")
        stack.close()
        refused = front.request("POST", "/v1/denoise?format=x", content=bytes(2_000_000))
        assert refused.json()["cause"] == "bad_settings"
        assert front.request("GET", "/metrics").status_code == 404


def test_nginx_sends_uploads_past_a_draining_server(nginx, start_server):
    servers = [start_server(token="shared", drain_seconds=600) for _ in range(2)]

    def upload():
        return front.request("POST", "/v1/denoise?format=flac", content=b"text" * 50_000).json()

    with nginx(*(server.port for server in servers)) as front, ExitStack() as stack:
        for server in servers:
            stack.enter_context(server.connect()).recv()  # A call keeps it draining.
        servers[0].begin_shutdown()
        stack.enter_context(front.connect()).recv()  # The draining one now has the fewest.
        assert {upload()["cause"] for _ in range(4)} == {"bad_data"}
        servers[1].begin_shutdown()
        assert upload()["cause"] == "draining"


def test_restarting_one_server_under_load_refuses_nobody(nginx, run_command, audio):
    commands = [run_command("--drain-seconds", "1", VOXSIEVE_TOKEN="shared") for _ in range(2)]
    ports = [command.ready().port for command in commands]
    is_over, calls = threading.Event(), []

    def keep_calling(front, messages):
        """Make calls of this many messages, in real time, one after another."""
        while not is_over.is_set():
            with front.connect() as call:
                sent = b""
                with suppress(ConnectionClosed):
                    while len(sent) < messages * 3200 and not is_over.is_set():
                        message = audio[len(sent) // 2 % 12_800 :][:1600].tobytes()
                        call.send(message)
                        sent += message
                        time.sleep(0.1)
                    call.send('{"type": "end"}')
                calls.append((sent, Transcript(call)))

    with nginx(*ports) as front, ThreadPoolExecutor(12) as threads:
        try:
            callers = [threads.submit(keep_calling, front, 10_000) for _ in range(8)]
            callers += [threads.submit(keep_calling, front, 2) for _ in range(4)]
            wait_for(lambda: len(calls) >= 8)
            commands[0].process.terminate()
            assert commands[0].process.wait(60) == 0
            again = run_command("--port", str(ports[0]), VOXSIEVE_TOKEN="shared")
            again.ready()
            wait_for(lambda: "outcome=done" in again.log)
        finally:
            is_over.set()
        for caller in callers:
            caller.result()

    assert {heard.code for _, heard in calls} == {1000, 1012}
    for sent, heard in calls:
        # Messages that were on their way when the drain ended were never read.
        answered = sent if heard.code == 1000 else sent[: len(heard.audio)]
        assert len(answered) % 3200 == 0
        assert heard.audio == voxsieve.denoise(np.frombuffer(answered, np.int16), 16_000).tobytes()


def test_compose_needs_a_secret_and_outwaits_the_drain():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    for name in ("voxsieve-1", "voxsieve-2"):
        variables = services[name]["environment"]
        assert variables["VOXSIEVE_TOKEN"].startswith("${VOXSIEVE_TOKEN:?")
        grace = int(services[name]["stop_grace_period"].removesuffix("s"))
        assert grace > int(variables["VOXSIEVE_DRAIN_SECONDS"]) + LAST_SECONDS


def test_kubernetes_needs_a_secret_and_outwaits_the_drain():
    deployment = next(yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text()))
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    variables = {variable["name"]: variable for variable in container["env"]}
    assert not variables["VOXSIEVE_TOKEN"]["valueFrom"]["secretKeyRef"].get("optional")
    empty = {"PATH": os.defpath, "VOXSIEVE_TOKEN": ""}
    assert (
        b"is empty" in subprocess.run(container["command"], env=empty, capture_output=True).stderr
    )
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    drain = int(variables["VOXSIEVE_DRAIN_SECONDS"]["value"])
    assert pod["terminationGracePeriodSeconds"] > pause + drain + LAST_SECONDS
