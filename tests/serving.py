"""Real servers on loopback: in a thread where a test looks inside, or as the command."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from voxsieve.server import catalog, service
from voxsieve.server.listener import bind
from voxsieve.server.settings import Settings
from voxsieve.server.worker import DrainingServer

PATIENCE_SECONDS = 120  # A cold start compiles the engine, perhaps on a busy machine.
prepare_once = cache(catalog.prepare)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class Endpoint:
    """A client's view of a server."""

    def __init__(self, port, token=None):
        self.port = port
        self.credentials = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers=self.credentials,
            timeout=PATIENCE_SECONDS,
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=False,
            verify=False,  # There is no TLS here, and loading certificates is slow.
        )

    def connect(self, query="sample_rate=16000", **options):
        options = {"additional_headers": self.credentials, "max_queue": None, **options}
        url = f"ws://127.0.0.1:{self.port}/v1/stream?{query}"
        return connect(url, proxy=None, max_size=None, close_timeout=1, **options)

    def talk(self, messages, query="sample_rate=16000", **options):
        """Send messages, and read until the server closes."""
        with self.connect(query, **options) as websocket:
            with suppress(ConnectionClosed):
                for message in messages:
                    websocket.send(message)
            return Transcript(websocket)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"voxsieve_{name}" and labels.items() <= sample.labels.items()
        )


class Transcript:
    """All that is still to come on a WebSocket."""

    def __init__(self, websocket):
        messages = []
        with suppress(ConnectionClosed):
            while True:
                messages.append(websocket.recv(PATIENCE_SECONDS))
        self.audio = b"".join(message for message in messages if isinstance(message, bytes))
        self.texts = [json.loads(message) for message in messages if isinstance(message, str)]
        self.code = websocket.close_code

    def assert_refused(self, code, words):
        assert (self.texts[-1]["type"], self.texts[-1]["code"], self.code) == ("error", code, code)
        assert words in self.texts[-1]["message"]


class ThreadedServer(Endpoint):
    def __init__(self, **settings):
        listener = bind("127.0.0.1", 0)
        super().__init__(listener.getsockname()[1], settings.get("token"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(service, "prepare", prepare_once)
            self.service = service.Service(Settings(**{"drain_seconds": 0, **settings}), [0.0], 0)
        self._server = DrainingServer(self.service)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_for(lambda: self._server.started)

    def begin_shutdown(self):
        self._server.should_exit = True
        wait_for(lambda: self.service.is_draining)

    def stop(self, hurry=True):
        self._server.should_exit, self._server.force_exit = True, hurry
        self._thread.join(PATIENCE_SECONDS)
        assert not self._thread.is_alive()


class Command:
    """`voxsieve serve`, as an operator runs it."""

    def __init__(self, log_path, options, variables):
        self._log_path = log_path
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("VOXSIEVE_")}
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "voxsieve", "serve", "--port", "0", *options],
                env=inherited | variables,
                stderr=log,
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def ready(self, workers=1):
        wait_for(lambda: self.log.count("ready on") >= workers or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        token = re.search(r"VOXSIEVE_TOKEN=(\S+)", self.log)
        return Endpoint(int(re.search(r"ready on \S+:(\d+)", self.log)[1]), token and token[1])
