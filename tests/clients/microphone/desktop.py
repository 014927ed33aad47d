"""A private PulseAudio or PipeWire with made-up devices, for the tests and the benchmarks."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

PROGRAMS = {
    "pulseaudio": ["pulseaudio", "pactl", "pacat"],
    "pipewire": ["pipewire", "pipewire-pulse", "wireplumber", "dbus-daemon", "pactl", "pacat"],
}


def installed(server):
    return all(map(shutil.which, PROGRAMS[server]))


def wait_for(condition, seconds=30):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s"
        time.sleep(0.03)
    return value


def seconds_of(hz, audio, rate=48_000):
    """For how long a pitch sounds in a recording, in steps of 10 ms."""
    step = rate // 100
    frames = audio[: len(audio) // step * step].reshape(-1, step)
    probe = np.hanning(step) * np.exp(2j * np.pi * hz * np.arange(step) / rate)
    return np.count_nonzero(np.abs(frames @ probe) * 4 / step > 0.1) / 100


def hear(desktop, source, hz):
    """Record until a pitch has sounded for a while, and return the recording."""
    with desktop.recording(source) as heard:
        wait_for(lambda: seconds_of(hz, heard()) > 0.2)
    return heard()


class Desktop:
    """One user's sound server. Programs reach it, and no other, through `environment`."""

    def __init__(self, server):
        self.server = server
        self.folder = Path(tempfile.mkdtemp(prefix="vox"))  # A socket's path must be short.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PULSE_", "PIPEWIRE_", "XDG_", "DBUS_", "VOXSIEVE_"))
        }
        self.settings = {
            "HOME": str(self.folder),
            "XDG_RUNTIME_DIR": str(self.folder),
            "PULSE_SERVER": f"unix:{self.folder}/pulse/native",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.folder}/bus",
        }
        self.environment = inherited | self.settings
        self._daemons, self._programs, self._modules = [], [], {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.end_programs()
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        if self.server == "pulseaudio":
            options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no"
            self._daemon("pulseaudio", *options.split(), "-L", "module-native-protocol-unix")
        else:
            self._hide_hardware()
            bus = self.settings["DBUS_SESSION_BUS_ADDRESS"]
            self._daemon("dbus-daemon", "--session", f"--address={bus}", socket="bus")
            self._daemon("pipewire", socket="pipewire-0")
            self._daemon("wireplumber")
            self._daemon("pipewire-pulse", socket="pulse/native")
        with wait_for(self._try_connect) as pulse:
            # A client that leaves while WirePlumber starts can hide all later changes of default
            # from the others (PipeWire's issue 5445). So this one stays until a device is listed.
            if self.server == "pipewire":
                wait_for(pulse.sink_list)

    def kill(self):
        while self._daemons:
            daemon = self._daemons.pop()
            daemon.kill()
            daemon.wait()
        self._modules.clear()

    def freeze(self):
        for daemon in self._daemons:
            daemon.send_signal(signal.SIGSTOP)

    def end_programs(self):
        while self._programs:
            program = self._programs.pop()
            program.kill()
            program.wait()

    def launch(self, *command, **options):
        self._programs.append(subprocess.Popen(command, **{"env": self.environment, **options}))
        return self._programs[-1]

    def pactl(self, *arguments):
        environment = self.environment | {"LC_ALL": "C.UTF-8"}
        done = subprocess.run(
            ["pactl", *arguments], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def rows(self, kind):
        return [line.split("\t") for line in self.pactl("list", "short", kind).splitlines()]

    def names(self, kind):
        return [row[1] for row in self.rows(kind)]

    def plug_output(self, name, title, rate=48_000, channels=2):
        """Add an output. What it plays can be recorded from `name.monitor`."""
        self._load(
            name,
            f"module-null-sink sink_name={name} rate={rate} channels={channels} norewinds=1",
            f"sink_properties=\"device.description='{title}'\"",
        )
        wait_for(lambda: f"{name}.monitor" in self.names("sources"))

    def plug_microphone(self, name, title, rate=48_000, channels=1):
        """Add a microphone that hears what is played into `name_room`."""
        if f"{name}_room" not in self._modules:
            self.plug_output(f"{name}_room", f"Room {len(self._modules)}", rate, channels)
        self._load(
            name,
            f"module-remap-source source_name={name} master={name}_room.monitor",
            f"rate={rate} channels={channels} source_properties=\"device.description='{title}'\"",
        )
        wait_for(lambda: name in self.names("sources"))

    def furnish(self):
        """Add a laptop's devices as the defaults, and a headset."""
        self.plug_output("speakers", "Laptop Speakers")
        self.plug_output("phones", "Headset Phones", rate=44_100)
        self.plug_microphone("laptop", "Laptop Microphone")
        self.plug_microphone("headset", "Headset Microphone")
        self.make_default("sink", "speakers")
        self.make_default("source", "laptop")

    def our_sources(self):
        """The names of the sources that voxsieve is recording from."""
        names = {row[0]: row[1] for row in self.rows("sources")}
        streams = self.pactl("list", "source-outputs").split("Source Output #")
        indices = [re.search(r"Source: (\d+)", s)[1] for s in streams if "voxsieve.port" in s]
        return [names.get(index) for index in indices]

    def unplug(self, name):
        self.pactl("unload-module", self._modules.pop(name))

    def make_default(self, kind, name):
        """Ask on one connection: PipeWire hides a change from all others while one is joining."""
        import pulsectl

        def took():
            with wait_for(self._try_connect) as pulse:
                with suppress(pulsectl.PulseError):  # WirePlumber may still be starting.
                    getattr(pulse, f"{kind}_default_set")(name)
                for _ in range(100):
                    if getattr(pulse.server_info(), f"default_{kind}_name") == name:
                        return True
                    time.sleep(0.01)
            return False

        wait_for(took)

    def play(self, sink, audio, rate=48_000):
        """Start playing, and return the player."""
        audio = np.asarray(audio, np.float32).reshape(len(audio), -1)
        with tempfile.TemporaryFile(dir=self.folder) as file:
            audio.tofile(file)
            file.seek(0)
            return self.launch(*self._pacat("-p", sink, rate, audio.shape[1], 200), stdin=file)

    def record(self, source, file, rate=48_000, channels=1, latency_ms=20):
        return self.launch(*self._pacat("-r", source, rate, channels, latency_ms), stdout=file)

    @contextmanager
    def recording(self, source, rate=48_000, channels=1):
        """Record as a second program. Yields a function that returns all the audio so far."""
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "recording"
        with path.open("wb") as file:
            recorder = self.record(source, file, rate, channels)

        def heard():
            count = path.stat().st_size // (4 * channels) * channels
            samples = np.fromfile(path, np.float32, count)
            return samples if channels == 1 else samples.reshape(-1, channels)

        try:
            yield heard
        finally:
            with suppress(ProcessLookupError):
                recorder.terminate()
            recorder.wait()

    def _pacat(self, mode, device, rate, channels, latency_ms):
        options = f"--raw --format=float32le --rate={rate} --channels={channels}"
        return ["pacat", mode, "-d", device, *options.split(), f"--latency-msec={latency_ms}"]

    def _load(self, name, module, arguments):
        self._modules[name] = self.pactl("load-module", *module.split(), arguments)

    def _try_connect(self):
        import pulsectl

        with suppress(pulsectl.PulseError):
            return pulsectl.Pulse(server=self.settings["PULSE_SERVER"])

    def _daemon(self, *command, socket=None):
        if socket:
            (self.folder / socket).unlink(missing_ok=True)
        with (self.folder / "log").open("a") as log:
            self._daemons.append(subprocess.Popen(command, env=self.environment, stderr=log))
        if socket:
            wait_for((self.folder / socket).exists)

    def _hide_hardware(self):
        """Keep WirePlumber 0.4 off the developer's sound cards, cameras and Bluetooth."""
        scripts = {
            "main.lua.d/85-hide.lua": "alsa_monitor v4l2_monitor libcamera_monitor",
            "bluetooth.lua.d/85-hide.lua": "bluez_monitor",
        }
        for name, monitors in scripts.items():
            path = self.folder / ".config/wireplumber" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"{m}.enable = function() end\n" for m in monitors.split()))
