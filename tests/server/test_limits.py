"""Clients that go quiet, stop reading, or queue too much."""

import socket
import struct
from contextlib import contextmanager

import pytest
from serving import Transcript, wait_for
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

MIB = 1 << 20


@contextmanager
def deaf_client(server):
    """A socket that makes the handshake and never reads."""
    streams = server.metric("streams_admitted_total")
    handshake = ClientProtocol(parse_uri("ws://localhost/v1/stream?sample_rate=16000")).connect()
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(60)
        client.connect(("127.0.0.1", server.port))
        client.sendall(handshake.serialize())
        wait_for(lambda: server.metric("streams_admitted_total") > streams)
        yield client


def flood(client, frame, after_each=lambda: None):
    burst = frame.serialize(mask=True) * (65_536 // len(frame.data))
    for _ in range(2000):
        client.sendall(burst)
        after_each()


def test_a_muted_call_stays_and_a_vanished_one_goes(start_server):
    server = start_server(idle_seconds=2)
    with server.connect(ping_interval=None) as muted, deaf_client(server):
        wait_for(lambda: server.metric("errors_total", cause="idle"))
        assert server.metric("streams") == 1
        muted.send('{"type": "end"}')
        assert Transcript(muted).code == 1000


@pytest.mark.parametrize("start", [b"", b"GET /healthz HTTP/1.1\r\nHo"])
def test_a_request_that_never_comes_is_not_awaited_for_ever(start_server, start):
    server = start_server(idle_seconds=1)
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        client.sendall(start)
        assert client.recv(1) == b""


def test_a_reset_frees_its_place(start_server):
    server = start_server()
    with deaf_client(server) as client:
        client.sendall(Frame(Opcode.BINARY, bytes(MIB)).serialize(mask=True))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_for(lambda: not server.service.connections)
    assert server.metric("streams") == server.metric("load") == 0


@pytest.mark.parametrize(
    "frame", [Frame(Opcode.BINARY, bytes(640)), Frame(Opcode.PING, bytes(125))]
)
def test_a_client_that_stops_reading_is_slowed_then_dropped(start_server, frame):
    server, queued = start_server(idle_seconds=1, max_unsent_mib=0.1), []
    with deaf_client(server) as client, pytest.raises(ConnectionError):
        flood(client, frame, lambda: queued.append(server.metric("queued_bytes")))
    assert max(queued) < MIB
    assert server.metric("errors_total", cause="not_reading") == 1


def test_the_largest_queue_goes_when_the_total_is_too_large(start_server):
    server = start_server(max_queued_mib=0.5)
    with server.connect() as modest, deaf_client(server) as client:
        modest.send(bytes(100))
        with pytest.raises(ConnectionError):
            flood(client, Frame(Opcode.BINARY, bytes(640)))
        modest.send('{"type": "end"}')
        assert len(Transcript(modest).audio) == 100
    assert server.metric("errors_total", cause="full") == 1
