"""What the server hands out, and how the page reads and analyses audio."""

import base64
import io

import numpy as np
import soundfile
from scipy.signal import get_window


def test_the_page_needs_no_token_and_tells_a_stranger_nothing(start_server):
    own = start_server(token="secret", allow_origin=("https://app.example.com",))
    own.http.headers.pop("Authorization")
    page = own.http.get("/")
    assert page.status_code == 200
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    for origin, status in [("https://app.example.com", 200), ("https://other.example.com", 403)]:
        answer = own.http.get("/static/voxsieve.js", headers={"Origin": origin})
        assert answer.status_code == status
        assert ("access-control-allow-origin" in answer.headers) == (status == 200)
    assert own.http.get("/page.json").status_code == 401


def test_only_the_pages_own_files_are_served(server):
    for name in ("index.html", "missing.js", "..%2Fcleaning.py"):
        assert server.http.get(f"/static/{name}").status_code == 404


def test_every_encoding_reads_as_libsndfile_reads_it(call):
    read = """async ({ Sound }, text) => {
      const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
      const sound = await Sound.open(new Blob([bytes]));
      const decode = await sound.load(-5, sound.length + 5);
      return [sound.sampleRate, sound.channels, [...decode(1, -5, sound.length + 10)]];
    }"""
    audio = np.random.default_rng(0).uniform(-1, 1, (300, 3)) ** 3
    for subtype in ("ULAW", "ALAW", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"):
        file = io.BytesIO()
        soundfile.write(file, audio, 11_025, subtype, format="AU")
        expected = soundfile.read(io.BytesIO(file.getvalue()))[0][:, 1]
        rate, channels, samples = call("sound", read, base64.b64encode(file.getvalue()).decode())
        assert (rate, channels) == (11_025, 3)
        np.testing.assert_allclose(samples, np.pad(expected, 5), atol=1e-7, err_msg=subtype)


def test_the_spectrum_of_any_mix_is_numpys(call):
    analyze = """({ Analyzer, ROWS, newColumn, powerOf }, [original, speech, gains]) => {
      const column = newColumn();
      new Analyzer(8000).add(column, original, speech);
      return Array.from({ length: ROWS }, (_, row) => powerOf(column, row, gains));
    }"""
    original, speech = np.random.default_rng(0).normal(size=(2, 256))
    for gains in ([1, 0], [0, 1], [0.9, -0.9]):
        rows = np.array(call("spectrum", analyze, [list(original), list(speech), gains]))
        mix = get_window("hann", 256) * (gains[0] * original + gains[1] * speech)
        powers = np.abs(np.fft.rfft(mix) / 64) ** 2
        # The low rows are narrower than a bin, so each bin there fills one or more.
        distinct = rows[np.flatnonzero(np.diff(rows, prepend=0))]
        np.testing.assert_allclose(distinct[:40], powers[1:41], rtol=1e-3)
