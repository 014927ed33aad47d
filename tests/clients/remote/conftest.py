"""A network that can fail, and servers that are not voxsieve."""

import socket
import threading
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import signals
from serving import PATIENCE_SECONDS
from websockets.sync.server import serve

import voxsieve


class Relay:
    """Passes TCP on to a port.

    Attributes:
        cuts: For each connection in turn, the bytes from the server after which it is cut.
        is_stalled: While set, what arrives is lost and nothing is closed.
    """

    def __init__(self, port, cuts=(), tls=None):
        self.cuts, self.is_stalled, self.connections = list(cuts), False, 0
        self._port, self._tls, self._sockets = port, tls, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        self._hang_up(*sockets)

    def close(self):
        self._hang_up(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, near):
        self.connections += 1
        with suppress(OSError):
            near = self._tls.wrap_socket(near, server_side=True) if self._tls else near
            far = socket.create_connection(("127.0.0.1", self._port))
            self._sockets += [near, far]
            budget = self.cuts.pop(0) if self.cuts else 1 << 60
            for way in [(near, far, 1 << 60), (far, near, budget)]:
                threading.Thread(target=self._pass, args=way, daemon=True).start()

    def _pass(self, source, target, budget):
        with suppress(OSError):
            while budget and (data := source.recv(min(budget, 1 << 16))):
                budget -= len(data)
                if not self.is_stalled:
                    target.sendall(data)
        self._hang_up(source, target)

    def _hang_up(self, *sockets):
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_relay(cleanup):
    def start(*arguments, **options):
        relay = Relay(*arguments, **options)
        cleanup.callback(relay.close)
        return relay

    return start


@pytest.fixture
def start_stranger(cleanup):
    def start(handler, **options):
        stranger = serve(handler, "127.0.0.1", 0, **options)
        threading.Thread(target=stranger.serve_forever, daemon=True).start()
        cleanup.callback(stranger.shutdown)
        return stranger.socket.getsockname()[1]

    return start


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("VOXSIEVE_TOKEN", raising=False)


@pytest.fixture(scope="session")
def client_of():
    """Makes a client for a port, with the patience that a busy machine needs."""

    def make(port, kind=voxsieve.Client, **options):
        patience = {"retry_seconds": PATIENCE_SECONDS, "timeout_seconds": PATIENCE_SECONDS}
        return kind(f"http://127.0.0.1:{port}", **patience | options)

    return make


@pytest.fixture(scope="session")
def talk():
    """Six seconds of noisy speech at 16 kHz as int16, which end inside a frame."""
    return (np.clip(signals.noisy(6, 16_000), -1, 1) * 32767).astype(np.int16)[:-37]
