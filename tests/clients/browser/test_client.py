"""The module as another site uses it: imported from the server, on a real microphone track."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from scipy.signal import correlate
from serving import PATIENCE_SECONDS, ThreadedServer, wait_for
from websockets.sync.server import serve

TOKEN = "a(token)/with,odd%signs"
SITE = """<!doctype html><link rel="icon" href="data:,"><script>
async function start(server, options) {
  const { denoise } = await import(`${server}/static/voxsieve.js`);
  const raw = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
  window.microphone ??= await navigator.mediaDevices.getUserMedia({ audio: raw });
  window.clean = await denoise(window.microphone, options);
  window.states = [];
  clean.addEventListener("statechange", () => states.push([clean.state, clean.error?.code]));
}

// Reads a track as WebRTC does, and leaves out the silence of dropouts.
async function record(stream, seconds) {
  const track = stream.getAudioTracks()[0].clone();
  const reader = new MediaStreamTrackProcessor({ track, maxBufferSize: 4000 }).readable.getReader();
  const pieces = [];
  for (let heard = 0; heard < seconds; ) {
    const { value } = await reader.read();
    const samples = new Float32Array(value.numberOfFrames);
    value.copyTo(samples, { planeIndex: 0, format: "f32-planar" });
    if (samples.some(Boolean)) {
      pieces.push(samples);
      heard += samples.length / value.sampleRate;
    }
    value.close();
  }
  track.stop();
  return encode(pieces);
}

async function encode(pieces) {
  const bytes = new Uint8Array(await new Blob(pieces).arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}
</script>"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "index.html").write_text(SITE)
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


@pytest.fixture(scope="module")
def settings(site, look_ahead_model_path):
    models = ("default", str(look_ahead_model_path))
    return {"token": TOKEN, "allow_origin": (site,), "model": models, "max_streams": 100}


@pytest.fixture(scope="module")
def guarded(settings):
    started = ThreadedServer(**settings)
    yield started
    started.stop()


@pytest.fixture
def start(page, site, guarded):
    """Start the client, and return its error as [code, message], if any."""
    page.goto(site)

    def run(**options):
        # A busy machine can be as slow as a bad network.
        options = {"token": TOKEN, "maxWaitMs": 3000, "giveUpSeconds": PATIENCE_SECONDS, **options}
        script = "(both) => start(...both).catch((error) => [error.code, error.message])"
        return page.evaluate(script, [f"http://127.0.0.1:{guarded.port}", options])

    return run


def record(page, seconds, *streams):
    calls = [f"record({stream}, {seconds})" for stream in streams]
    too_late = f"new Promise((_, fail) => setTimeout(fail, {1000 * PATIENCE_SECONDS}, 'silence'))"
    texts = page.evaluate(f"Promise.race([Promise.all([{', '.join(calls)}]), {too_late}])")
    return [decode(text) for text in texts]


def decode(text):
    return np.frombuffer(base64.b64decode(text), np.float32).astype(float)


def blocks_by_level(audio, size):
    blocks = audio[: len(audio) // size * size].reshape(-1, size)
    return blocks[np.argsort(blocks.std(axis=1))]


def match_db(reference, blocks):
    """The median SNR of blocks, each against its best place in the reference, since delays vary."""
    size = blocks.shape[1]
    reference = np.concatenate([reference, reference[:size]])  # The microphone loops.
    energies = correlate(reference**2, np.ones(size), "valid") + 1e-6
    shares = np.array(
        [np.max(correlate(reference, x, "valid") ** 2 / energies) / (x @ x) for x in blocks]
    )
    return np.median(10 * np.log10(shares / np.maximum(1 - shares, 1e-9)))


def test_a_noisy_microphone_comes_back_cleaner(page, start, read_sample):
    assert start() is None
    assert page.evaluate("clean instanceof MediaStream && clean.getTracks().length") == 1
    rate = page.evaluate("clean.sampleRate")
    recordings = record(page, 6.75, "microphone", "clean")  # Once through the sample.
    before, after = (blocks_by_level(audio, rate // 20) for audio in recordings)
    voice = read_sample("clean", rate)
    assert match_db(voice, after[-40:]) > match_db(voice, before[-40:]) + 2
    assert after[:16].std() < before[:16].std() / 5  # The pauses.
    assert after[-40:].std() > before[-40:].std() / 2


def test_model_strength_and_output_change_during_a_call(page, start, guarded):
    assert start() is None
    rate = page.evaluate("clean.sampleRate")
    page.evaluate("inputs = []; clean.addEventListener('input', (e) => inputs.push(e.detail))")

    def latest_input():
        return decode(page.evaluate("encode(inputs.slice(-450).map(({ samples }) => samples))"))

    def is_untouched():
        """Within what the resampler around the all-pass model takes off."""
        blocks = blocks_by_level(record(page, 0.3, "clean")[0], rate // 20)
        return match_db(latest_input(), blocks) > 20

    def is_faint():
        return record(page, 0.3, "clean")[0].std() < latest_input().std() / 10

    def becomes(script, condition):
        page.evaluate(script)
        wait_for(condition)

    assert page.evaluate("[clean.model, clean.maxReductionDb > 0]") == ["default", True]
    becomes("clean.maxReductionDb = 0", is_untouched)
    becomes("clean.maxReductionDb = Infinity", lambda: not is_untouched())
    becomes("clean.output = 'original'", is_untouched)
    becomes("clean.output = 'speech'", lambda: not is_untouched())
    becomes("clean.setModel('all-pass')", is_untouched)
    assert page.evaluate("clean.delayMs") > 80  # This model's window and look-ahead.
    assert "must be one of" in page.evaluate("clean.setModel('none').catch((e) => e.message)")
    wait_for(is_untouched)
    becomes("clean.output = 'rest'", is_faint)
    assert page.evaluate("[clean.model, states]") == ["all-pass", []]
    wait_for(lambda: guarded.metric("streams") == 1)


def test_the_stream_goes_through_webrtc(page, start):
    assert start() is None
    page.evaluate("""async () => {
      const [caller, callee] = [new RTCPeerConnection(), new RTCPeerConnection()];
      caller.addTrack(clean.getAudioTracks()[0], clean);
      await caller.setLocalDescription();
      await callee.setRemoteDescription(caller.localDescription);
      await callee.setLocalDescription();
      await caller.setRemoteDescription(callee.localDescription);
      window.energy = async () => [...(await caller.getStats()).values()]
        .find(({ type }) => type === "media-source")?.totalAudioEnergy;
    }""")
    assert wait_for(lambda: page.evaluate("energy()")) > 0


def test_a_stalled_network_never_adds_more_than_the_limit(page, start, relay, guarded):
    relay.target = guarded
    assert start(server=f"ws://127.0.0.1:{relay.port}", maxWaitMs=500) is None
    page.evaluate("""() => {
      Object.assign(window, { delays: [], answered: 0, lastAnswer: 0 });
      clean.addEventListener("input", () => delays.push(clean.delayMs));
      clean.addEventListener("audio", ({ detail }) => {
        answered += detail.speech.length;
        lastAnswer = detail.position;
      });
    }""")
    relay.flowing.clear()
    wait_for(lambda: page.evaluate("delays.length") > 300)
    relay.flowing.set()
    assert record(page, 0.2, "clean")[0].any()
    assert page.evaluate("Math.max(...delays)") == pytest.approx(520, abs=1)
    assert page.evaluate("(lastAnswer - answered) / clean.sampleRate") > 1  # Never sent.
    assert page.evaluate("states") == []


@pytest.mark.usefixtures("allow_failed_requests")
def test_it_carries_on_after_a_restart(page, start, relay, guarded, start_server, settings):
    first = relay.target = start_server(**settings)
    assert start(server=f"http://127.0.0.1:{relay.port}/", model="all-pass") is None
    relay.target = guarded
    first.stop(hurry=False)
    wait_for(lambda: page.evaluate("states.length") >= 2)
    assert page.evaluate("states") == [["reconnecting", "restarting"], ["live", None]]
    assert record(page, 0.5, "clean")[0].any()
    assert guarded.metric("streams", model="all-pass") == 1


@pytest.mark.usefixtures("allow_failed_requests")
@pytest.mark.parametrize(("failure", "code"), [("gone", "unreachable"), ("frozen", "silent")])
def test_it_gives_up_on_a_lost_server(page, start, relay, guarded, failure, code):
    relay.target = guarded
    page.clock.install()
    assert start(server=f"ws://127.0.0.1:{relay.port}") is None
    relay.close() if failure == "gone" else relay.flowing.clear()

    def has_closed():
        page.clock.run_for(5000)
        return page.evaluate("clean.state") == "closed"

    wait_for(has_closed)
    assert page.evaluate("states.at(-1)") == ["closed", code]
    assert page.evaluate("clean.error.message").endswith(f"Gave up after {PATIENCE_SECONDS} s.")
    assert page.evaluate("[clean.active, microphone.active]") == [False, True]


@pytest.mark.parametrize("ending", ["clean.close()", "microphone.getTracks()[0].stop()"])
def test_an_ended_stream_frees_its_place(page, start, guarded, ending):
    assert start() is None
    wait_for(lambda: guarded.metric("streams") == 1)
    page.evaluate(ending)
    wait_for(lambda: guarded.metric("streams") == 0)
    assert page.evaluate("[states, clean.active]") == [[["closed", None]], False]


@pytest.mark.usefixtures("allow_failed_requests")
def test_a_bad_start_is_refused_with_its_cause(page, start, site, relay):
    relay.close()
    with serve(lambda ws: ws.send("hello"), "127.0.0.1", 0, subprotocols=["voxsieve"]) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        other_url = f"ws://127.0.0.1:{other.socket.getsockname()[1]}"
        for options, code, words in [
            ({"token": "wrong"}, "bad_token", "The token is wrong."),
            ({"token": ""}, "bad_token", "A token is needed."),
            ({"model": "none"}, "bad_settings", "must be one of default, all-pass"),
            ({"maxReductionDb": -1}, "bad_settings", "maxReductionDb must be a number"),
            ({"server": "localhost:8000"}, "bad_settings", "starts with http://"),
            ({"server": f"ws://127.0.0.1:{relay.port}"}, "unreachable", f":{relay.port}"),
            ({"server": site}, "unreachable", "Cannot reach a voxsieve server"),
            ({"server": other_url}, "not_voxsieve", "No voxsieve server"),
        ]:
            refused_code, message = start(**options)
            assert (refused_code, words in message) == (code, True), message
    page.evaluate("window.microphone = new MediaStream()")
    assert start()[0] == "no_audio"


def test_it_can_be_told_never_to_give_up(page, start):
    page.evaluate("""() => {
      const { resume } = AudioContext.prototype;
      AudioContext.prototype.resume = async function () {
        await new Promise((resolve) => setTimeout(resolve, 1500)); // As a headset that wakes up.
        return resume.call(this);
      };
    }""")
    assert start(giveUpSeconds=float("inf")) is None


def test_a_reconnection_does_not_undo_a_change_of_model(page, start, guarded):
    page.evaluate("""() => {
      window.sockets = [];
      window.WebSocket = new Proxy(WebSocket, {
        construct: (Base, given) => sockets[sockets.push(new Base(...given)) - 1],
      });
    }""")
    assert start() is None
    script = """async (server) => {
      const { Connection } = await import(`${server}/static/voxsieve.js`);
      const { open } = Connection;
      const { promise: isRetrying, resolve: retry } = Promise.withResolvers();
      let change, retried;
      Connection.open = (...given) => {
        if (given[1].model === "all-pass") return isRetrying.then(() => open(...given));
        retry();
        return (retried = change.then(() => open(...given)));
      };
      change = clean.setModel("all-pass");
      sockets[0].close();
      await change;
      await retried.catch(() => {});
      await new Promise((resolve) => setTimeout(resolve));
      return [clean.model, clean.state];
    }"""
    assert page.evaluate(script, f"http://127.0.0.1:{guarded.port}") == ["all-pass", "live"]
