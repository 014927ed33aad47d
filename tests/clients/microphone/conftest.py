import os
import sys
from contextlib import contextmanager
from ctypes.util import find_library
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import signals

sys.path.insert(0, str(Path(__file__).parent))

from desktop import Desktop, installed, wait_for


@pytest.fixture(scope="session")
def portaudio():
    signals.need(sys.platform == "linux" and find_library("portaudio"), "needs PortAudio on Linux")


@pytest.fixture(params=["pulseaudio", "pipewire"])
def desktop(request, portaudio, monkeypatch):
    """A sound server, which this process uses too, with a laptop's devices and a headset."""
    with _desktop(request, monkeypatch) as desktop:
        desktop.furnish()
        yield desktop


@pytest.fixture(params=["pulseaudio", "pipewire"])
def empty_desktop(request, portaudio, monkeypatch):
    """One with no device, and no default chosen."""
    with _desktop(request, monkeypatch) as desktop:
        if desktop.server == "pulseaudio":
            desktop.pactl("load-module", "module-always-sink")
        wait_for(lambda: "auto_null" in desktop.names("sinks"))
        yield desktop


@contextmanager
def _desktop(request, monkeypatch):
    signals.need(installed(request.param), f"needs {request.param}")
    with Desktop(request.param) as desktop:
        for name in set(os.environ) - set(desktop.environment):
            monkeypatch.delenv(name)
        for name, value in desktop.settings.items():
            monkeypatch.setenv(name, value)
        yield desktop


@pytest.fixture(scope="session")
def tone():
    """Half a minute of a pitch, which tells whose sound has arrived."""

    @cache
    def make(hz, rate=48_000):
        return np.tile(0.2 * np.sin(2 * np.pi * hz * np.arange(rate) / rate), 30).astype(np.float32)

    return make
