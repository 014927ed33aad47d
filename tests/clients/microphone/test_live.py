"""The Python interface, on real sound servers. Pitches tell which device's sound went where."""

import logging
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import signals
from desktop import hear, seconds_of, wait_for
from serving import ThreadedServer

from voxsieve import InputError
from voxsieve.clients.microphone import switchboard, watchdog
from voxsieve.clients.microphone.live import Microphone
from voxsieve.clients.microphone.system import list_devices
from voxsieve.server.listener import bind

LAPTOP_HZ, HEADSET_HZ = 500, 1500
on_one_server = pytest.mark.parametrize("desktop", ["pulseaudio"], indirect=True)


@pytest.fixture
def humming(desktop, tone):
    desktop.play("laptop_room", tone(LAPTOP_HZ))
    desktop.play("headset_room", tone(HEADSET_HZ))
    return desktop


def await_trouble(microphone, words):
    wait_for(lambda: words in (microphone.status.trouble or ""))


def assert_cleaned(desktop, least_reduction_db=15):
    """Play speech with long pauses in steady noise, and record it as a second program."""
    speech = np.concatenate([signals.speech(1, 48_000), np.zeros(48_000)])
    noisy = speech + signals.noise(2, 48_000)
    desktop.play("laptop_room", np.tile(noisy, 20))
    with desktop.recording("voxsieve") as heard:
        wait_for(lambda: np.count_nonzero(heard()) > 3 * 48_000)

    def quiet_and_loud_db(audio):
        # Dropouts on a busy machine must not pass for cleaning.
        frames = audio[: len(audio) // 960 * 960].reshape(-1, 960)
        return 20 * np.log10(np.percentile(frames[frames.all(axis=1)].std(axis=1), [25, 95]))

    noise_db, speech_db = quiet_and_loud_db(heard()) - quiet_and_loud_db(noisy)
    assert noise_db < -least_reduction_db
    assert abs(speech_db) < 3


def test_devices_have_their_desktop_names_rates_and_defaults(desktop):
    listed = {
        d.name: (d.direction, d.sample_rate, d.channels, d.is_default) for d in list_devices()
    }
    assert listed["Laptop Microphone"] == ("input", 48_000, 1, True)
    assert listed["Headset Microphone"] == ("input", 48_000, 1, False)
    assert listed["Laptop Speakers"] == ("output", 48_000, 2, True)
    assert listed["Headset Phones"] == ("output", 44_100, 2, False)


def test_by_default_a_second_program_records_clean_speech_and_nothing_is_played(desktop):
    before = [(device.number, device.name) for device in list_devices()]
    with desktop.recording("speakers.monitor") as played, Microphone():
        assert [(d.number, d.name) for d in list_devices()] == [
            *before,
            (len(before) + 1, "voxsieve"),
        ]
        assert_cleaned(desktop)
        with pytest.raises(InputError, match="another voxsieve mic"):
            Microphone().start()
        assert "voxsieve" in desktop.names("sources")
    assert len(played())
    assert not played().any()
    assert "voxsieve" not in desktop.pactl("list", "short", "modules")


@on_one_server
def test_each_family_cleans_the_microphone(desktop, family_source):
    with Microphone(model=family_source):
        assert_cleaned(desktop, least_reduction_db=8)


def test_a_half_filled_stereo_input_at_its_own_rate_with_another_model(
    desktop, tone, look_ahead_model_path
):
    desktop.plug_microphone("box", "Interface", rate=22_050, channels=2)
    right = tone(1000, 22_050)
    desktop.play("box_room", np.stack([0 * right, right], axis=1), 22_050)
    with Microphone("interface", "phones", model=look_ahead_model_path) as microphone:
        with desktop.recording("phones.monitor", channels=2) as heard:
            wait_for(lambda: seconds_of(1000, heard()[:, 0]) > 0.5)
        rate = 22_050 if desktop.server == "pulseaudio" else 48_000  # PipeWire has one rate.
        assert f"2ch {rate}Hz" in desktop.pactl("list", "short", "source-outputs")
        assert microphone.status.delay_ms > 80
    np.testing.assert_allclose(np.percentile(np.abs(heard()), 99, axis=0), 0.2, rtol=0.1)


def test_it_lets_go_while_nobody_listens_and_never_listens_to_itself(humming):
    with Microphone(max_reduction_db=0) as microphone:
        wait_for(lambda: "stays off until" in microphone.status.state)
        assert not humming.our_sources()
        with humming.recording("voxsieve") as heard:
            wait_for(lambda: seconds_of(LAPTOP_HZ, heard()) > 0.2)
            humming.make_default("source", "headset")
            wait_for(lambda: seconds_of(HEADSET_HZ, heard()))
            humming.make_default("source", "voxsieve")
            before = seconds_of(HEADSET_HZ, heard())
            wait_for(lambda: seconds_of(HEADSET_HZ, heard()) > before + 1)
            assert humming.our_sources() == ["headset"]
        wait_for(lambda: not humming.our_sources())


def test_the_output_never_reaches_the_loudspeakers(humming):
    humming.make_default("sink", "phones")
    with (
        humming.recording("speakers.monitor") as played,
        Microphone("headset", "phones", virtual=True, max_reduction_db=0) as microphone,
    ):
        hear(humming, "phones.monitor", HEADSET_HZ)
        humming.make_default("sink", "speakers")
        hear(humming, "phones.monitor", HEADSET_HZ)
        humming.unplug("phones")
        await_trouble(microphone, "Headset Phones is gone")
        hear(humming, "voxsieve", HEADSET_HZ)  # The call goes on.
        humming.plug_output("phones", "Headset Phones")
        hear(humming, "phones.monitor", HEADSET_HZ)
    assert len(played())
    assert not played().any()
    assert "voxsieve" not in humming.pactl("list", "short", "modules")


def test_with_no_output_other_programs_do_not_play_into_the_call(empty_desktop, tone):
    desktop = empty_desktop
    pipe = desktop.folder / "usb"
    desktop.pactl("load-module", "module-pipe-source", "source_name=usb", f"file={pipe}")
    wait_for(lambda: "usb" in desktop.names("sources"))

    def await_default(name):
        wait_for(lambda: desktop.pactl("get-default-sink") == name)

    with Microphone():
        await_default("voxsieve_stand_in")
        with desktop.recording("voxsieve") as heard:
            desktop.play("@DEFAULT_SINK@", tone(500))
            hear(desktop, "voxsieve_stand_in.monitor", 500)
            desktop.plug_output("phones", "Headset Phones")
            await_default("phones")
            wait_for(lambda: "voxsieve_stand_in" not in desktop.names("sinks"))
        assert len(heard())
        assert not seconds_of(500, heard())
        desktop.unplug("phones")
        await_default("voxsieve_stand_in")
    assert "voxsieve" not in desktop.pactl("list", "short", "modules")


def test_devices_of_one_name_are_told_apart(desktop):
    desktop.plug_output("second", "Laptop Speakers")
    names = {device.name for device in list_devices()}
    assert {"Laptop Speakers (speakers)", "Laptop Speakers (second)", "Headset Phones"} <= names


def test_a_named_microphone_is_never_swapped(humming, caplog):
    humming.make_default("source", "headset")
    with (
        Microphone("headset", max_reduction_db=0) as microphone,
        humming.recording("voxsieve") as heard,
    ):

        def await_more():
            before = seconds_of(HEADSET_HZ, heard())
            wait_for(lambda: seconds_of(HEADSET_HZ, heard()) > before + 0.5)

        await_more()
        humming.make_default("source", "laptop")
        await_more()
        humming.unplug("headset")
        await_trouble(microphone, "Headset Microphone is gone")
        assert not humming.our_sources()
        assert "voxsieve" in humming.names("sources")
        humming.plug_microphone("headset", "Headset Microphone")
        await_more()
    assert seconds_of(LAPTOP_HZ, heard()) == 0
    assert caplog.text.count("is gone") == 1


def test_it_carries_on_when_the_sound_server_is_back(desktop, tone, caplog):
    caplog.set_level(logging.INFO)
    desktop.play("headset_room", tone(HEADSET_HZ))
    with Microphone("headset", "phones", virtual=True, max_reduction_db=0) as microphone:
        hear(desktop, "phones.monitor", HEADSET_HZ)
        desktop.kill()
        await_trouble(microphone, "sound server")
        desktop.start()
        wait_for(lambda: "voxsieve" in desktop.names("sources"))  # Before any microphone is.
        desktop.furnish()
        desktop.play("headset_room", tone(HEADSET_HZ))
        hear(desktop, "voxsieve", HEADSET_HZ)
        hear(desktop, "phones.monitor", HEADSET_HZ)
    assert caplog.messages[-1].startswith("Cleaning Headset Microphone")


@on_one_server
@pytest.mark.parametrize("is_running", [False, True])
def test_a_hung_driver_ends_it_with_an_error(humming, monkeypatch, is_running):
    monkeypatch.setattr(watchdog, "HUNG_SECONDS", 4)
    thawed, others = threading.Event(), set(threading.enumerate())
    microphone = Microphone("laptop", "phones")
    if is_running:
        microphone.start()
        assert not microphone.wait(5)
    monkeypatch.setattr(switchboard.Switchboard, "tend", lambda _: thawed.wait(60))
    with pytest.raises(OSError, match="does not answer"):
        microphone.wait(30) if is_running else microphone.start()
    thawed.set()
    wait_for(lambda: not any("devices" in t.name for t in set(threading.enumerate()) - others))
    assert not humming.our_sources()


def test_a_muted_input_is_pointed_out(humming, monkeypatch):
    monkeypatch.setattr(switchboard, "SILENT_SECONDS", 0.3)
    with Microphone("laptop", "phones") as microphone:
        humming.pactl("set-source-mute", "laptop", "1")
        await_trouble(microphone, "Laptop Microphone gives only digital silence. Unmute it")
        humming.pactl("set-source-mute", "laptop", "0")
        wait_for(lambda: not microphone.status.trouble)


@on_one_server
def test_a_device_that_delivers_nothing_is_named_and_tried_again(humming, monkeypatch, caplog):
    monkeypatch.setattr(switchboard, "STUCK_SECONDS", 0.5)
    with Microphone("laptop", "phones", max_reduction_db=0):
        humming.pactl("suspend-sink", "laptop_room", "1")  # As when another program has the card.
        wait_for(lambda: "Laptop Microphone" in caplog.text)
        assert "program" in caplog.text
        humming.pactl("suspend-sink", "laptop_room", "0")
        hear(humming, "phones.monitor", LAPTOP_HZ)


@on_one_server
def test_a_server_cleans_and_is_waited_for(desktop, monkeypatch):
    server = ThreadedServer(token="sesame")
    url = f"http://127.0.0.1:{server.port}"
    try:
        with pytest.raises(ConnectionError, match="VOXSIEVE_TOKEN"):
            Microphone(server=url).start()
        monkeypatch.setenv("VOXSIEVE_TOKEN", "sesame")
        with Microphone(server=url) as microphone, desktop.recording("voxsieve"):
            assert_cleaned(desktop)
            microphone.bypass = True
            wait_for(lambda: microphone.status.input_db < -29 and microphone.status.output_db > -33)
            server.stop()
            await_trouble(microphone, "is away")
            monkeypatch.setattr("serving.bind", lambda host, _: bind(host, server.port))
            server = ThreadedServer(token="sesame")
            wait_for(lambda: not microphone.status.trouble)
            with desktop.recording("voxsieve") as heard:
                wait_for(lambda: np.count_nonzero(heard()) > 24_000)
    finally:
        server.stop()


@on_one_server
def test_the_example_in_the_manual_runs(desktop):
    manual = (Path(__file__).parents[3] / "docs/microphone.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names)
    assert "Laptop Microphone" in names["status"].state
