"""`voxsieve mic` and `voxsieve devices`, as a user runs them."""

import fcntl
import math
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile
from desktop import hear, seconds_of, wait_for

from voxsieve.cli import main
from voxsieve.clients import microphone
from voxsieve.clients.microphone.keys import apply_keys

VOXSIEVE = [sys.executable, "-m", "voxsieve"]
on_one_server = pytest.mark.parametrize("desktop", ["pulseaudio"], indirect=True)


def start(desktop, *options, **streams):
    process = desktop.launch(
        *VOXSIEVE, "mic", *options, stderr=subprocess.PIPE, text=True, **streams
    )
    # Reading a line has no timeout, so a test that would hang ends when the process does.
    watchdog = threading.Timer(120, process.kill)
    watchdog.daemon = True
    watchdog.start()
    first = process.stderr.readline()
    assert first.startswith("Cleaning"), first + process.stderr.read()
    return process


def test_a_crash_leaves_a_microphone_that_the_service_takes_over(desktop, tone):
    crashed = start(desktop, "--virtual", "--output", "phones")
    with desktop.recording("voxsieve") as heard:
        crashed.kill()
        crashed.wait()
        unit = Path(microphone.__file__).with_name("voxsieve-mic.service").read_text()
        options = unit.partition("/voxsieve mic")[2].splitlines()[0].split()
        process = start(desktop, *options, "--max-reduction-db", "0")
        desktop.play("laptop_room", tone(500))
        wait_for(lambda: seconds_of(500, heard()))
        assert desktop.our_sources() == ["laptop"]
        assert desktop.pactl("list", "short", "modules").count("source_name=voxsieve") == 1

        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: not heard()[-24_000:].any())
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: seconds_of(500, heard()[-24_000:]) > 0.1)
        process.terminate()
        assert process.wait(30) == 0
    expected = ("Cleaning", "Ready", "digital silence", "too busy", "too slow")
    assert not [line for line in process.stderr if not any(words in line for words in expected)]
    assert "voxsieve" not in desktop.pactl("list", "short", "modules")


def test_with_only_null_sinks_it_takes_no_default_output_and_starts_after_a_crash(
    empty_desktop, tone
):
    desktop = empty_desktop
    desktop.plug_output("room", "Room")
    wait_for(lambda: desktop.pactl("get-default-source") == "room.monitor")
    desktop.play("room", tone(500))
    for _ in range(2):
        process = start(desktop, "--max-reduction-db", "0")
        hear(desktop, "voxsieve", 500)
        assert desktop.pactl("get-default-sink") == "room"
        process.kill()
        process.wait()


def test_a_dummy_output_is_not_taken_for_a_device(empty_desktop):
    assert "there is no audio device" in refusal(empty_desktop.environment, *VOXSIEVE, "devices")
    assert "there is no microphone" in refusal(empty_desktop.environment, *VOXSIEVE, "mic")


@on_one_server
def test_a_frozen_sound_server_does_not_keep_it_from_ending(desktop, tone, tmp_path):
    desktop.play("laptop_room", tone(500))
    process = start(desktop, "--max-reduction-db", "0", "--record", tmp_path / "take.wav")
    hear(desktop, "voxsieve", 500)
    desktop.freeze()
    process.terminate()
    assert process.wait(30) == 1
    assert "does not answer" in process.stderr.read()
    assert seconds_of(500, soundfile.read(tmp_path / "take.wav")[0]) >= 0.2


@on_one_server
def test_the_display_takes_keys_and_ctrl_c_leaves_a_valid_recording(desktop, tone, tmp_path):
    desktop.plug_microphone("odd", "Mik [red]é :smile: \x1b[31")
    desktop.play("odd_room", tone(500))
    screen, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    process = desktop.launch(
        *VOXSIEVE,
        *["mic", "--input", "mik", "--record", tmp_path / "take.wav"],
        env=desktop.environment | {"TERM": "xterm", "COLUMNS": "120", "PYTHONUTF8": "1"},
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    shown = bytearray()

    def shows(words):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 1 << 16))
        return words.encode() in shown

    wait_for(lambda: shows("Strength 30 dB") and shows("q quit"), 120)
    assert all(map(shows, ["Input", "Output", "Speech", "Reduction", "Delay", "CPU", "Dropouts"]))
    assert shows(r"Mik [red]é :smile: \x1b[31")
    os.write(screen, b"-")
    wait_for(lambda: shows("Strength 25 dB"))
    os.write(screen, b"b")
    wait_for(lambda: shows("BYPASSED"))
    hear(desktop, "voxsieve", 500)
    os.write(screen, b"\x03")
    wait_for(lambda: shows("Traceback") or process.poll() is not None)
    assert process.returncode == 0
    assert termios.tcgetattr(terminal) == before
    audio, _ = soundfile.read(tmp_path / "take.wav")
    assert seconds_of(500, audio) >= 0.2
    assert "voxsieve" not in desktop.names("sources")


@pytest.mark.parametrize(
    ("start_db", "typed", "end_db"),
    [(30, "+", 40), (30, "--", 20), (17, "\x1b[B", 15), (50, "+++", math.inf), (3, "---", 0),
     (None, "\x1b[A", 40), (30, "x\x1b[1;5B", 30)],
)  # fmt: skip
def test_keys_step_the_strength(start_db, typed, end_db):
    controls = SimpleNamespace(max_reduction_db=start_db, bypass=False)
    assert apply_keys(typed, controls)
    assert (controls.max_reduction_db, controls.bypass) == (end_db, False)
    assert not apply_keys("q", controls)


@on_one_server
def test_devices_marks_the_defaults(desktop, capsys):
    assert main(["devices"]) == 0
    marked = [line for line in capsys.readouterr().out.splitlines() if "(default)" in line]
    assert [line.split()[1:3] for line in marked] == [
        ["Laptop", "Microphone"],
        ["Laptop", "Speakers"],
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--block-ms nan", "a block must last 5 to 100 ms"),
        ("--sample-rate 100", "the sample rate must be from"),
        ("--max-reduction-db -3", "0 or more"),
        ("--model missing.onnx", "no model file"),
        ("--server nowhere", "is not a server's URL"),
    ],
)
def test_a_bad_setting_is_refused_before_any_device_is_touched(capsys, options, words):
    assert main(["mic", *options.split()]) == 1
    assert words in capsys.readouterr().err


def refusal(environment, *command):
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


@on_one_server
def test_a_mistyped_pulse_variable_is_named(desktop):
    environment = desktop.environment | {"PULSE_SINK": "hedphones"}
    assert 'PULSE_SINK is "hedphones"' in refusal(environment, *VOXSIEVE, "mic")


def test_without_portaudio_it_says_what_to_install():
    hide = "import ctypes.util as u, sys; u.find_library = lambda name: None"
    script = f"{hide}; from voxsieve.cli import main; sys.exit(main(['devices']))"
    assert "Install libportaudio2" in refusal(os.environ, sys.executable, "-c", script)


def bare_alsa(desktop, **devices):
    """An environment with no sound server in sight, whose ALSA has only these devices."""
    devices["broken"] = "type missing"  # PortAudio 19.6 aborts unless at least one fails to open.
    path = desktop.folder / "alsa.conf"
    path.write_text("".join(f"pcm.{name} {{ {body} }}\n" for name, body in devices.items()))
    return desktop.environment | {"ALSA_CONFIG_PATH": str(path), "PULSE_SERVER": f"unix:{path}.no"}


def card(desktop, device):
    return f'type pulse server "{desktop.settings["PULSE_SERVER"]}" device {device}'


@on_one_server
def test_with_no_sound_server_each_lack_gets_its_remedy(desktop):
    assert "there is no audio device" in refusal(bare_alsa(desktop), *VOXSIEVE, "devices")
    # The AC-3 encoder takes only 44.1 and 48 kHz.
    picky = 'type a52 slavepcm "phones" channels 2'
    environment = bare_alsa(
        desktop, mic=card(desktop, "laptop"), phones=card(desktop, "phones"), picky=picky
    )
    assert "or pass --output" in refusal(environment, *VOXSIEVE, "mic", "--input", "mic")
    options = ["--input", "mic", "--output", "picky", "--sample-rate", "16000"]
    assert "picky refuses a rate of 16000 Hz" in refusal(environment, *VOXSIEVE, "mic", *options)


@on_one_server
def test_with_no_sound_server_a_loopback_driver_is_found_and_a_lost_card_awaited(desktop, tone):
    environment = bare_alsa(desktop, BlackHole=card(desktop, "phones"), mic=card(desktop, "laptop"))
    desktop.play("laptop_room", tone(500))
    process = start(desktop, "--input", "mic", "--max-reduction-db", "0", env=environment)
    hear(desktop, "phones.monitor", 500)
    desktop.kill()
    assert any(line.startswith("warning:") for line in process.stderr)
    desktop.start()
    desktop.furnish()
    desktop.play("laptop_room", tone(500))
    hear(desktop, "phones.monitor", 500)
