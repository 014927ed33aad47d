"""`POST /v1/denoise` and the other HTTP routes."""

import io
import multiprocessing
import socket
import tempfile

import numpy as np
import pytest
import soundfile
from serving import wait_for

import voxsieve


def as_file(audio, file_format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, audio, 16_000, format=file_format)
    return file.getvalue()


def read(response):
    assert response.status_code == 200, response.text
    return soundfile.read(io.BytesIO(response.content), dtype="int16")[0]


def start_upload(server, body, length):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST /v1/denoise HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    client.sendall(head.encode() + body)
    return client


@pytest.fixture
def spool(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: list(tmp_path.glob("voxsieve-upload-*"))


def test_an_upload_equals_denoise_and_is_not_kept(server, audio, spool):
    stereo = np.stack([audio, audio[::-1]], 1)
    response = server.http.post("/v1/denoise", content=as_file(stereo, "FLAC"))
    np.testing.assert_array_equal(read(response), voxsieve.denoise(stereo, 16_000))
    assert response.content.startswith(b"RIFF")
    wait_for(lambda: not server.service.uploads.held)
    assert not spool()


def test_options_choose_model_strength_output_and_format(server, audio):
    query = "output=rest&max_reduction_db=6&format=flac"
    response = server.http.post(f"/v1/denoise?{query}", content=as_file(audio))
    assert response.content.startswith(b"fLaC")
    _, rest = voxsieve.separate(audio, 16_000, max_reduction_db=6)
    np.testing.assert_array_equal(read(response), rest)
    passed = read(server.http.post("/v1/denoise?model=all-pass", content=as_file(audio)))
    assert np.std(passed - audio) < 0.1 * np.std(audio)


def test_every_saved_format_is_taken(server, shared):
    paths = sorted((shared / "formats/saved").iterdir())
    statuses = {
        path.name: server.http.post("/v1/denoise", content=path.read_bytes()).status_code
        for path in paths
    }
    assert set(statuses.values()) == {200}, statuses


@pytest.mark.parametrize(
    ("query", "body", "status", "words"),
    [
        ("", b"", 422, "the upload is empty"),
        ("", b"just text", 422, "the upload is not an audio"),
        ("", as_file(np.zeros(9000))[:5000], 422, "truncated"),
        ("model=../default.onnx", b"x", 400, "default, all-pass"),
        ("format=../x", b"x", 400, "format must be"),
        ("output=both", b"x", 400, "output"),
        ("max_reduction_db=loud", b"x", 400, "max_reduction_db"),
        ("max_reduction_db=-3", b"x", 400, "max_reduction_db"),
        ("strength=3", b"x", 400, "strength"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_upload_gets_its_cause_as_json(server, query, body, status, words):
    response = server.http.post(f"/v1/denoise?{query}", content=body)
    assert response.status_code == response.json()["code"] == status
    assert words in response.json()["message"]


def test_an_offer_of_http_2_does_not_lose_the_body(server, audio):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    response = server.http.post("/v1/denoise", content=as_file(audio), headers=offer)
    assert len(read(response)) == len(audio)


def test_skipped_frames_are_named(server, audio):
    file = bytearray(2 * as_file(np.tile(audio, 8), "MP3"))
    file[8000:9500] = np.random.default_rng(0).bytes(1500)
    response = server.http.post("/v1/denoise", content=bytes(file))
    assert "undecodable frames skipped" in response.headers["Voxsieve-Notes"]


def test_uploads_use_the_model_as_it_was_loaded(
    start_server, look_ahead_model_path, tmp_path, audio
):
    path = tmp_path / "mine.onnx"
    path.write_bytes(look_ahead_model_path.read_bytes())
    server, expected = start_server(model=(str(path),)), voxsieve.denoise(audio, 16_000, model=path)
    path.unlink()
    for _ in range(2):
        response = server.http.post("/v1/denoise", content=as_file(audio))
        np.testing.assert_array_equal(read(response), expected)


def test_a_form_is_told_to_send_the_file_alone(server, audio):
    response = server.http.post("/v1/denoise", files={"file": as_file(audio)})
    assert "not a form" in response.json()["message"]


def test_a_playlist_opens_no_other_file_or_url(server, audio, tmp_path):
    private = tmp_path / "private.wav"
    private.write_bytes(as_file(audio))
    with socket.create_server(("127.0.0.1", 0)) as bait:
        for target in (private, f"http://127.0.0.1:{bait.getsockname()[1]}/a.wav"):
            for playlist in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            ):
                assert server.http.post("/v1/denoise", content=playlist).status_code == 422
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_size_duration_and_result_are_limited(start_server, spool):
    server = start_server(max_upload_mib=0.1, max_upload_seconds=10, max_result_mib=0.2)
    for body, option in [
        (bytes(200_000), "--max-upload-mib"),
        (iter([bytes(50_000)] * 4), "--max-upload-mib"),
        (as_file(np.zeros(9 * 16_000), "FLAC"), "--max-result-mib"),
    ]:
        response = server.http.post("/v1/denoise", content=body)
        assert response.status_code == 413
        assert option in response.json()["message"]
    long = as_file(np.zeros(60 * 16_000), "FLAC")
    response = server.http.post("/v1/denoise?format=flac", content=long)
    assert "--max-upload-seconds" in response.json()["message"]
    wait_for(lambda: not server.service.uploads.held)
    assert not spool()


def test_a_stalled_upload_holds_its_place_only_for_a_while(start_server):
    server = start_server(max_uploads=1, idle_seconds=2)
    with start_upload(server, b"RIFF", 1000) as stalled:
        wait_for(lambda: server.service.uploads.held)
        assert server.http.post("/v1/denoise", content=b"x").status_code == 503
        assert stalled.recv(12) == b"HTTP/1.1 408"
    assert server.service.uploads.held == 0


def test_a_result_that_nobody_reads_is_let_go(start_server, spool):
    server, long = start_server(idle_seconds=1), as_file(np.zeros(400 * 16_000, np.int16), "FLAC")
    with start_upload(server, long, len(long)) as client:
        assert client.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: not server.service.uploads.held)
        assert not spool()


def test_a_hang_up_or_a_crash_ends_only_that_upload(start_server, audio, spool):
    server, others = start_server(), set(multiprocessing.active_children())
    hour = as_file(np.zeros(3600 * 16_000, np.int16), "FLAC")

    def cleaners():
        return set(multiprocessing.active_children()) - others

    with start_upload(server, hour, len(hour)):
        wait_for(cleaners)
    wait_for(lambda: not cleaners() and not spool())
    with start_upload(server, hour, len(hour)) as client:
        wait_for(cleaners).pop().kill()
        assert client.recv(12) == b"HTTP/1.1 500"
    assert len(read(server.http.post("/v1/denoise", content=as_file(audio)))) == len(audio)


def test_models_are_listed_by_name_and_never_by_path(server, look_ahead_model_path):
    response = server.http.get("/v1/models")
    assert [model["name"] for model in response.json()["models"]] == ["default", "all-pass"]
    assert str(look_ahead_model_path.parent) not in response.text


def test_openapi_describes_the_routes_and_others_get_a_json_cause(server):
    document = server.http.get("/openapi.json").json()
    paths, error = document["paths"], document["components"]["schemas"]["Error"]
    assert set(server.http.get("/v2").json()) == set(error["properties"])
    assert "security" in paths["/v1/denoise"]["post"]
    assert "security" not in paths["/readyz"]["get"]
    assert set(paths) == {"/healthz", "/readyz", "/metrics", "/v1/models", "/v1/denoise"}
    assert server.http.get("/v1/denoise").json()["cause"] == "bad_method"
    assert server.http.get("/v2").json()["cause"] == "not_found"
