import socket
from dataclasses import replace
from urllib.parse import quote

import pytest
from serving import Transcript
from websockets.sync.client import connect

from voxsieve.server.access import Access
from voxsieve.server.launch import with_token
from voxsieve.server.refusals import Refusal
from voxsieve.server.settings import Settings

END = '{"type": "end"}'
TOKEN = "a/base64+token=="


def test_a_stream_needs_the_token_in_a_header_or_a_subprotocol(start_server):
    server = start_server(token=TOKEN)
    assert server.talk([END]).code == 1000
    server.talk([], additional_headers={}).assert_refused(1008, "a token is needed")
    for wrong in ("Bearer wrong", f"Bearer {TOKEN}x"):
        server.talk([], additional_headers={"Authorization": wrong}).assert_refused(1008, "wrong")
    offers = [f"bearer.{quote(TOKEN, safe='')}", "voxsieve"]
    with server.connect(additional_headers={}, subprotocols=offers) as websocket:
        assert '"ready"' in websocket.recv()
        assert websocket.subprotocol == "voxsieve"
    heard = server.talk([], additional_headers={}, subprotocols=["voxsieve", "bearer.%ff"])
    heard.assert_refused(1008, "wrong")


def test_only_the_probes_and_docs_need_no_token(start_server):
    http, wrong = start_server(token=TOKEN).http, {"Authorization": b"Bearer \xe9"}
    for path in ("/healthz", "/readyz"):
        assert http.get(path, headers=wrong).status_code == 200
    for path in ("/metrics", "/v1/models", "/page.json"):
        assert http.get(path).status_code == 200
        assert http.get(path, headers=wrong).status_code == 401
    refused = http.post("/v1/denoise", content=b"audio", headers=wrong)
    assert (refused.status_code, refused.json()["cause"]) == (401, "bad_token")
    assert refused.headers["WWW-Authenticate"] == "Bearer"


def test_other_sites_are_refused_unless_admitted(start_server):
    app = "https://app.example"
    server = start_server(allow_origin=(app,), allow_host=("voice.example",))
    for origin in (app, f"http://127.0.0.1:{server.port}"):
        assert server.talk([END], origin=origin).code == 1000
    for origin in ("https://other.example", "null", "http://127.0.0.1:1", f"{app}.other.example"):
        server.talk([], origin=origin).assert_refused(1008, "--allow-origin")
        refused = server.http.post("/v1/denoise", headers={"Origin": origin})
        assert (refused.status_code, refused.json()["cause"]) == (403, "bad_origin")

    assert server.http.get("/v1/models", headers={"Host": "voice.example:443"}).status_code == 200
    assert server.http.get("/v1/models", headers={"Host": "other.example"}).status_code == 403
    loopback = socket.create_connection(("127.0.0.1", server.port))
    url = "ws://other.example/v1/stream?sample_rate=16000"
    with connect(url, sock=loopback, origin="http://other.example") as rebound:
        Transcript(rebound).assert_refused(1008, "--allow-host")


def test_an_admitted_page_may_upload(start_server):
    server = start_server(token=TOKEN, allow_origin=("https://app.example",))
    preflight = {
        "Authorization": "",
        "Origin": "https://app.example",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type",
    }
    response = server.http.options("/v1/denoise", headers=preflight)
    assert response.status_code == 200
    assert response.headers["Access-Control-Allow-Origin"] == "https://app.example"


def test_a_public_server_takes_any_host_until_some_are_named():
    public = Settings(host="0.0.0.0")
    Access(public).check_site("voice.example", "https://voice.example")
    with pytest.raises(Refusal, match="--allow-host"):
        Access(replace(public, allow_host=("other.example",))).check_site("voice.example", None)


@pytest.mark.parametrize(
    ("settings", "makes_one"),
    [
        (Settings(), False),
        (Settings(host="::1"), False),
        (Settings(host="0.0.0.0"), True),
        (Settings(host="::"), True),
        (Settings(host="0.0.0.0", no_token=True), False),
        (Settings(host="0.0.0.0", token="mine"), False),
    ],
)
def test_a_token_is_made_only_where_one_is_missing_off_loopback(settings, makes_one, capsys):
    token = with_token(settings).token
    assert (token != settings.token) == makes_one
    assert (f"VOXSIEVE_TOKEN={token}" in capsys.readouterr().err) == makes_one
