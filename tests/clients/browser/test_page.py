"""The page, used as a person uses it."""

import base64
import io
import re

import av
import numpy as np
import pytest
import signals
import soundfile
from playwright.sync_api import expect
from scipy.signal import correlate
from serving import ThreadedServer, wait_for

import voxsieve

MARKUP_NAME = "<img src=x onerror=alert(1)>.wav"
# Notes the microphones that the page opens, and all that could make a sound.
SPY = """
const { getUserMedia } = MediaDevices.prototype;
MediaDevices.prototype.getUserMedia = async function (wishes) {
  return (window.microphone = await getUserMedia.call(this, wishes));
};
window.speakers = [];
window.Audio = new Proxy(Audio, { construct: (Base) => speakers[speakers.push(new Base()) - 1] });
const { connect } = AudioNode.prototype;
AudioNode.prototype.connect = function (target, ...ports) {
  if (target instanceof AudioDestinationNode) {
    connect.call(this, (window.tap = new AnalyserNode(this.context, { fftSize: 2048 })));
  }
  return connect.call(this, target, ...ports);
};
"""
BRIGHTNESS = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.reduce((sum, byte, at) => sum + (at % 4 ? 0 : byte), 0) / (data.length / 4);
}"""


@pytest.fixture(scope="module")
def small_server():
    started = ThreadedServer(max_upload_mib=0.1, allow_host=("insecure.test",))
    yield started
    started.stop()


def visit(page, port, host="127.0.0.1", state="idle"):
    page.goto(f"http://{host}:{port}/")
    wait_for_state(page, state)


def wait_for_state(page, state):
    expect(page.locator("body")).to_have_attribute("data-state", state)


def wav(audio, rate):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, "PCM_16", format="WAV")
    return file.getvalue()


def drop(page, name, data, copies=1):
    script = """([name, text, copies]) => {
      const dataTransfer = new DataTransfer();
      const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
      for (let i = 0; i < copies; i++) dataTransfer.items.add(new File([bytes], name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, base64.b64encode(data).decode(), copies])


def download(page):
    button = page.get_by_role("button", name="Download")
    expect(button).to_be_enabled()
    with page.expect_download() as started:
        button.press("Enter")
    return started.value


def brightness(page, lane):
    return page.locator(f"#{lane}-lane canvas").evaluate(BRIGHTNESS)


def measure(path):
    with av.open(str(path)) as file:
        frames = list(file.decode(audio=0))
    return frames[0].sample_rate, frames[0].layout.nb_channels, sum(x.samples for x in frames)


def test_a_dropped_file_is_shown_and_downloads_whole(page, server, read_sample):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, server.port)
    noisy = read_sample("noisy", 22_050)[:60_001]
    data = wav(np.stack([np.zeros_like(noisy), noisy], 1), 22_050)
    drop(page, MARKUP_NAME, data)
    expect(page.locator("#title")).to_have_text(MARKUP_NAME)
    expect(page.locator("#details")).to_have_text("2.72 s · 22.05 kHz · stereo")
    wait_for(lambda: brightness(page, "probability") > 30)  # Of the channel that has the speech.
    assert brightness(page, "result") < 0.7 * brightness(page, "original")

    page.get_by_label("Strength").fill("12")
    audio = soundfile.read(io.BytesIO(data))[0]
    expected = voxsieve.separate(audio, 22_050, max_reduction_db=12)
    for output, samples in zip(("speech", "rest"), expected, strict=True):
        page.get_by_role("radio", name=output).check()
        saved = download(page)
        assert saved.suggested_filename.endswith(f"-{output}.wav")
        result, rate = soundfile.read(saved.path())
        assert (rate, result.shape) == (22_050, audio.shape)
        assert signals.snr_db(samples, result) > 35
    expect(page.get_by_role("status")).to_contain_text("<img src=x onerror=alert(1)>-rest.wav")
    assert page.locator("main img").count() == 0
    assert all(url.startswith(f"http://127.0.0.1:{server.port}/") for url in requests)


def test_files_as_people_bring_them_keep_their_format(page, server, shared):
    visit(page, server.port)
    names = ["DICTAPHONE.WAV", "Voice Memo*", "podcast.mp3", "screen-recording.mp4", "38 - *"]
    for path in (next((shared / "formats").rglob(name)) for name in names):
        page.locator("#file").set_input_files(path)
        expect(page.locator("#title")).to_have_text(path.name)
        saved = download(page)
        assert saved.suggested_filename == f"{path.stem}-speech{path.suffix.lower()}"
        rate, channels, samples = measure(path)
        assert measure(saved.path()) == (rate, channels, pytest.approx(samples, abs=rate / 40))


def test_the_keyboard_plays_and_switches_what_is_heard(page, server):
    page.add_init_script(SPY)
    data = wav(signals.noisy(20, 8000) / 2, 8000)
    audio = soundfile.read(io.BytesIO(data))[0]
    file = {"name": "call.wav", "mimeType": "audio/wav", "buffer": data}
    page.on("filechooser", lambda chooser: chooser.set_files(file))
    visit(page, server.port)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Play")).to_be_focused()
    page.keyboard.press("Space")

    def is_playing(expected):
        if page.get_by_role("button", name="Play").count():  # It has reached the end.
            page.get_by_role("button", name="Play").press("Space")
        script = "x = new Float32Array(2048); tap.getFloatTimeDomainData(x); [...x]"
        heard = np.array(page.evaluate(script))
        energies = correlate(expected**2, np.ones(len(heard)), "valid")
        start = np.argmin(energies - 2 * correlate(expected, heard, "valid"))
        return signals.snr_db(expected[start : start + len(heard)], heard) > 35

    speech, rest = voxsieve.separate(audio, 8000)
    for key, expected in [("2", speech), ("1", audio), ("3", rest)]:
        page.keyboard.press(key)
        wait_for(lambda expected=expected: is_playing(expected))
    page.keyboard.press("2")
    page.get_by_label("Strength").fill("7")
    page.keyboard.press("ArrowLeft")
    gentle = voxsieve.denoise(audio, 8000, max_reduction_db=6)
    wait_for(lambda: is_playing(gentle))
    page.get_by_label("Model", exact=True).press("ArrowDown")
    expect(page.locator("#delay")).to_have_text("96 ms")
    wait_for(lambda: is_playing(audio))

    page.get_by_role("button", name="Pause").press("Space")
    page.get_by_label("Position").press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#clock")).to_have_text("0:02 / 0:20")


def test_the_speech_probability_follows_the_playhead_through_a_long_file(page, server, read_sample):
    audio = signals.noise(100, 8000) / 10
    voice = read_sample("clean", 8000)
    audio[90 * 8000 :][: len(voice)] += voice
    visit(page, server.port)
    streamed_before = server.metric("streams_admitted_total")
    drop(page, "long.wav", wav(audio, 8000))
    for seconds, percent in [("85", r"^[1-4]?\d%"), ("91", r"^([6-9]\d|100)%")]:
        page.get_by_label("Position").fill(seconds)
        expect(page.locator("#probability")).to_have_text(re.compile(percent))
    assert server.metric("streams_admitted_total") - streamed_before == 2  # Not the middle.


def test_the_microphone_is_raw_silent_until_asked_and_recorded(page, server):
    page.add_init_script(SPY)
    visit(page, server.port)
    page.get_by_role("button", name="Speak").click()
    wait_for_state(page, "live")
    settings = page.evaluate("microphone.getTracks()[0].getSettings()")
    for processing in ("noiseSuppression", "echoCancellation", "autoGainControl"):
        assert settings[processing] is False
    expect(page.locator("#probability")).to_have_text(re.compile(r"^(9\d|100)%"))
    expect(page.locator("#details")).not_to_have_text(re.compile("^0:0[0-2]"))
    assert 20 <= int(page.locator("#delay").inner_text().removesuffix(" ms")) <= 320
    assert brightness(page, "result") < brightness(page, "original")

    is_audible = "Boolean(window.tap) || speakers.some((speaker) => !speaker.paused)"
    assert not page.evaluate(is_audible)
    page.get_by_role("switch", name="Hear myself").press("Space")
    wait_for(lambda: page.evaluate(is_audible))
    page.get_by_label("Model", exact=True).select_option("all-pass")
    wait_for(lambda: server.metric("streams", model="all-pass") == 1)
    expect(page.locator("#strength-text")).to_have_text("No limit")

    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#title")).to_have_text("Recording")
    assert not page.evaluate(f"microphone.active || {is_audible}")
    saved = download(page)
    assert saved.suggested_filename == "Recording-speech.wav"
    audio, rate = soundfile.read(saved.path())
    assert len(audio) >= 3 * rate
    assert 0.01 < audio.std() < 0.2
    page.get_by_role("button", name="Speak").click()
    wait_for_state(page, "live")
    assert not page.evaluate(is_audible)


@pytest.mark.usefixtures("allow_failed_requests")
def test_it_asks_for_the_token_and_loses_no_recording_to_a_new_one(page, start_server, relay):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda websocket: urls.append(websocket.url))
    first = relay.target = start_server(token="first-secret")
    second = start_server(token="second-secret")

    def enter(token):
        expect(page.get_by_label("Token")).to_be_focused()
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    visit(page, relay.port, state="locked")
    enter("wrong")
    expect(page.get_by_role("alert")).to_have_text("The token is wrong.")
    enter("first-secret")
    wait_for_state(page, "idle")
    visit(page, relay.port)
    page.get_by_role("button", name="Speak").click()
    expect(page.locator("#details")).to_have_text(re.compile("^0:(?!00)"))
    relay.target = second
    first.stop(hurry=False)
    wait_for_state(page, "locked")
    enter("second-secret")
    expect(page.locator("#title")).to_have_text("Recording")
    assert any(url.startswith("ws:") for url in urls)
    assert not any("secret" in url for url in urls)


@pytest.mark.usefixtures("allow_failed_requests")
def test_a_bad_file_gets_its_cause_and_the_open_one_stays(page, server, relay):
    relay.target = server
    visit(page, relay.port)
    good = wav(signals.noisy(0.01, 16_000), 16_000)
    drop(page, "good.wav", good)
    wait_for_state(page, "review")
    for data, copies, message in [
        (b"words " * 100, 1, f"“{MARKUP_NAME}” is not an audio or video file"),
        (b"", 1, f"“{MARKUP_NAME}” is empty."),
        (good, 2, "Drop one file at a time."),
    ]:
        drop(page, MARKUP_NAME, data, copies)
        expect(page.get_by_role("alert")).to_contain_text(message)
    assert page.locator("main img").count() == 0

    relay.flowing.clear()
    drop(page, "stuck.wav", good)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    relay.close()
    drop(page, "late.wav", good)
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach the server")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    expect(page.locator("#title")).to_have_text("good.wav")


def test_the_upload_limit_refuses_a_file_at_once_and_ends_a_recording(page, small_server):
    visit(page, small_server.port)
    drop(page, "long.wav", bytes(200_000))
    expect(page.get_by_role("alert")).to_contain_text("over this server's limit of 0.1 MiB")
    assert small_server.metric("errors_total") + small_server.metric("refusals_total") == 0
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("status")).to_have_text("The recording reached its limit.")
    expect(page.locator("#title")).to_have_text("Recording")


def test_a_denied_microphone_gets_its_cause(page, server):
    page.context.clear_permissions()
    visit(page, server.port)
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("alert")).to_contain_text("The microphone is blocked.")
    wait_for_state(page, "idle")


def test_an_insecure_origin_explains_the_microphone_and_still_takes_files(page, small_server):
    visit(page, small_server.port, host="insecure.test")
    page.get_by_role("button", name="Speak").click()
    expect(page.get_by_role("alert")).to_contain_text("Open it through https, or as localhost.")
    drop(page, "short.wav", wav(signals.noisy(0.5, 16_000), 16_000))
    expect(page.locator("#probability")).to_contain_text("%")


def test_it_fits_a_phone_in_light_and_dark(page, server):
    page.set_viewport_size({"width": 320, "height": 640})
    visit(page, server.port)
    drop(page, f"{'long' * 40}.wav", wav(signals.noisy(0.5, 16_000), 16_000))
    download(page)
    for scheme, is_light in [("light", True), ("dark", False)]:
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) > 128) == is_light
        assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.usefixtures("allow_failed_requests")
def test_a_bad_file_does_not_cost_what_has_been_said(page, server):
    page.add_init_script(SPY)
    visit(page, server.port)
    page.get_by_role("button", name="Speak").click()
    wait_for_state(page, "live")
    drop(page, "notes.txt", b"words " * 100)
    expect(page.get_by_role("alert")).to_contain_text("is not an audio or video file")
    assert page.evaluate("microphone.active")
    drop(page, "good.wav", wav(signals.noisy(0.1, 16_000), 16_000))
    expect(page.locator("#title")).to_have_text("good.wav")
    assert not page.evaluate("microphone.active")


def test_cancelling_does_not_cost_what_has_been_said(page, server):
    visit(page, server.port)
    page.get_by_role("button", name="Speak").click()
    expect(page.locator("#details")).to_have_text(re.compile("^0:(?!00)"))
    held = []
    page.route("**/v1/denoise*", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Stop").click()
    wait_for(lambda: page.evaluate("true") and held)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("What you said is kept")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#title")).to_have_text("Recording")
