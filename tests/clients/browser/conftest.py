"""A real Chromium, whose microphone plays the noisy sample, and a network that can fail."""

import shutil
import socket
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import signals
import soundfile
from playwright.sync_api import expect, sync_playwright
from scipy.signal import resample_poly
from serving import PATIENCE_SECONDS

SAMPLES = Path(__file__).parents[3] / "samples"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP insecure.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream",
    "--deny-permission-prompts",
    "--mute-audio",
]


@pytest.fixture(scope="session")
def read_sample():
    def read(name, sample_rate):
        audio, own_rate = soundfile.read(SAMPLES / f"{name}.flac")
        return resample_poly(audio, sample_rate, own_rate)

    return read


# Not for the session: while Playwright is open, its event loop keeps other tests from starting one.
@pytest.fixture(scope="module")
def browser(tmp_path_factory, read_sample):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    signals.need(chromium, "needs chromium on PATH")
    microphone = tmp_path_factory.mktemp("browser") / "microphone.wav"
    soundfile.write(microphone, read_sample("noisy", 44_100), 44_100)
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with sync_playwright() as playwright:
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"]
        launched = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield launched
        launched.close()


@pytest.fixture
def console_errors():
    """A test fails on any that it does not take out."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def page(browser, console_errors):
    context = browser.new_context(permissions=["microphone"])
    context.set_default_timeout(1000 * PATIENCE_SECONDS)
    opened = context.new_page()
    opened.on("pageerror", lambda error: console_errors.append(str(error)))
    opened.on("console", lambda line: line.type == "error" and console_errors.append(line.text))
    yield opened
    context.close()


@pytest.fixture
def allow_failed_requests(page, console_errors):
    """Chromium logs each refused request, and no page can keep it from that."""
    yield
    page.close()
    logged = ("Failed to load resource", "WebSocket connection to")
    console_errors[:] = [error for error in console_errors if not error.startswith(logged)]


@pytest.fixture
def call(page, server):
    """Call a JavaScript function with the exports of one of the page's modules."""
    page.goto(f"http://127.0.0.1:{server.port}/")

    def run(module, function, argument=None):
        script = f"async (x) => ({function})(await import('./static/{module}.js'), x)"
        return page.evaluate(script, argument)

    return run


class Relay:
    """A port that passes connections on to `target`, for as long as it is `flowing`."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        self.target = None
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.flowing.set()
        for own in self._sockets:
            with suppress(OSError), own:
                own.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target.port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self.flowing.wait()
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def relay():
    opened = Relay()
    yield opened
    opened.close()
