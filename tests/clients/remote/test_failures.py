import json
import logging
import shutil
import socket
import ssl
import subprocess
import threading

import numpy as np
import pytest
import signals

import voxsieve
from voxsieve.server.protocol import StreamOptions

AUDIO = np.zeros(800, np.int16)


def failure(client):
    with pytest.raises(voxsieve.ServerError) as caught:
        client.denoise(AUDIO, 8000)
    return caught.value.cause, str(caught.value)


@pytest.mark.parametrize(
    ("server_url", "stream_url"),
    [
        ("http://a.invalid:81", "ws://a.invalid:81/v1/stream"),
        ("HTTPS://a.invalid/", "wss://a.invalid/v1/stream"),
        ("wss://a.invalid/audio/", "wss://a.invalid/audio/v1/stream"),
        ("ws://[::1]:81/v1/stream", "ws://[::1]:81/v1/stream"),
    ],
)
def test_base_urls(server_url, stream_url):
    url = voxsieve.Client(server_url).url(StreamOptions(8000, model="a&b"))
    assert url.startswith(f"{stream_url}?sample_rate=8000&encoding=s16le&model=a%26b")


@pytest.mark.parametrize(
    "url",
    [
        *["", "a.invalid:81", "ftp://a.invalid", "http://", "http://a.invalid:port", "ws://[::1"],
        *["ws://a..invalid", "ws://a.invalid/\x1b[2J", "ws://a.invalid/a b"],
        *["ws://me:secret@a.invalid", "ws://a.invalid?token=secret"],
    ],
)
def test_a_bad_url_is_refused_without_showing_a_secret(url):
    with pytest.raises(voxsieve.InputError, match="URL") as caught:
        voxsieve.Client(url)
    assert str(caught.value).isprintable()
    assert "secret" not in str(caught.value)


def test_the_token_comes_from_the_environment_and_reaches_no_log(
    start_server, client_of, monkeypatch, caplog
):
    guarded = start_server(token="sesame", max_streams=4)
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "websockets.server")
    caplog.handler.setLevel(logging.DEBUG)
    assert "a token is needed. Set VOXSIEVE_TOKEN" in failure(client_of(guarded.port))[1]
    monkeypatch.setenv("VOXSIEVE_TOKEN", "sesame")
    assert len(client_of(guarded.port).denoise(AUDIO, 8000)) == len(AUDIO)
    cause, message = failure(client_of(guarded.port, token="sesame2"))
    assert (cause, "the token is wrong" in message) == ("bad_token", True)
    with pytest.raises(voxsieve.InputError, match="visible ASCII") as caught:
        client_of(guarded.port, token="sesame\r\nX: y")
    assert "sesame" not in caplog.text + message + str(caught.value)
    assert guarded.metric("refusals_total") == 2  # Neither was tried again.


def test_an_unknown_model_is_named(server, client_of):
    cause, message = failure(client_of(server.port, model="nope"))
    assert cause == "bad_settings"
    assert "'nope'" in message


def test_a_closed_port_and_a_mute_one_fail_at_the_first_attempt(client_of):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        client = client_of(port.getsockname()[1], timeout_seconds=0.3)
        assert "connection refused. Is `voxsieve serve` running" in failure(client)[1]
        port.listen()
        assert "no answer in 0.3 s" in failure(client)[1]


def test_a_dead_proxy_is_named_without_its_password_and_skipped_on_loopback(
    server, client_of, monkeypatch
):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ws_proxy", f"http://me:secret@127.0.0.1:{port.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        message = failure(voxsieve.Client("http://a.invalid"))[1]
        assert ("proxy" in message, "secret" in message) == (True, False)
        assert len(client_of(server.port).denoise(AUDIO, 8000)) == len(AUDIO)


@pytest.mark.parametrize("answer", [b"", b"SSH-2.0-x\r\n", b"HTTP/1.0 200 OK\r\n\r\n<html>"])
def test_another_kind_of_server_is_called_that(client_of, answer):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def reply():
            with listener.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(answer)

        threading.Thread(target=reply, daemon=True).start()
        assert failure(client_of(listener.getsockname()[1]))[0] == "not_voxsieve"


@pytest.mark.parametrize("greeting", ["\x1b[2Jhello", '{"type": "ready"}', b"\0\0", "[" * 9999])
def test_another_websocket_service_is_called_that(client_of, start_stranger, greeting):
    cause, message = failure(client_of(start_stranger(lambda peer: peer.send(greeting))))
    assert (cause, message.isprintable(), len(message) < 200) == ("not_voxsieve", True, True)


def test_a_websocket_service_that_waits_for_us_is_called_that(client_of, start_stranger):
    assert "did not greet" in failure(client_of(start_stranger(list), timeout_seconds=2))[1]


def test_a_wrong_path_is_not_voxsieve(server):
    assert "HTTP 404" in failure(voxsieve.Client(f"http://127.0.0.1:{server.port}/else"))[1]


def test_a_redirect_is_named_and_not_followed(server, client_of, start_stranger):
    target = f"ws://127.0.0.1:{server.port}/v1/stream"

    def redirect(connection, request):
        response = connection.respond(307, "")
        response.headers["Location"] = f"{target}?sample_rate=8000"
        return response

    port = start_stranger(list, process_request=redirect)
    assert f"points to {target}." in failure(client_of(port))[1]


def test_a_servers_words_stay_text(client_of, start_stranger):
    error = json.dumps({"type": "error", "cause": "odd", "message": "\x1b]0;owned\x07\nbye"})
    cause, message = failure(client_of(start_stranger(lambda peer: peer.send(error))))
    assert (cause, message.partition("says: ")[2]) == ("odd", r"\x1b]0;owned\x07\nbye")


@pytest.mark.parametrize("after_greeting", [lambda peer: None, list], ids=["hangs up", "is mute"])
def test_a_server_that_only_greets_is_given_up(client_of, start_stranger, after_greeting):
    def handler(peer):
        peer.send('{"type": "ready", "model": "m", "frame_samples": 80, "delay_samples": 160}')
        after_greeting(peer)

    client = client_of(start_stranger(handler), retry_seconds=0.2, timeout_seconds=1)
    assert "Gave up after 0.2 s" in failure(client)[1]


def test_tls_checks_the_certificate(server, start_relay, tmp_path, monkeypatch):
    signals.need(shutil.which("openssl"), "needs openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    url = f"https://127.0.0.1:{start_relay(server.port, tls=tls).port}"
    assert failure(voxsieve.Client(url))[0] == "bad_certificate"
    assert "use http://" in failure(voxsieve.Client(f"https://127.0.0.1:{server.port}"))[1]
    assert "use https://" in failure(voxsieve.Client(url.replace("https", "http")))[1]
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert len(voxsieve.Client(url).denoise(AUDIO, 8000)) == len(AUDIO)


@pytest.mark.parametrize("name", ["server", "retry_seconds", "timeout_seconds"])
def test_none_is_refused_in_words(name):
    with pytest.raises(voxsieve.InputError, match="None"):
        voxsieve.Client(**{"server": "http://a.invalid", name: None})
