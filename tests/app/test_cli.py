import os
import subprocess
import sys

import pytest

import voxsieve
from voxsieve import extras
from voxsieve.cli import main

HEAVY = {"fastapi", "matplotlib", "sklearn", "sounddevice", "torch"}


def modules_after(code, **environment):
    script = f"import sys, voxsieve; {code}; print(*sys.modules)"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    done = subprocess.run(
        [sys.executable, "-c", script], env=inherited | environment, capture_output=True, check=True
    )
    return set(done.stdout.decode().split())


def test_importing_loads_nothing_heavy():
    assert not modules_after("import voxsieve.cli") & {*HEAVY, "numba", "numpy", "onnxruntime"}


def test_sending_loads_no_engine():
    code = "import voxsieve.clients.batch, voxsieve.clients.remote.blocking"
    assert not modules_after(code) & {"onnxruntime", "scipy.fft"}


def test_cleaning_needs_no_extra_and_leaves_no_telemetry_behind(tmp_path):
    code = "import numpy; voxsieve.denoise(numpy.ones(999), 16000)"
    assert not modules_after(code, HOME=str(tmp_path)) & HEAVY
    assert not list(tmp_path.iterdir())


def test_models_lists_the_default(capsys):
    assert main(["models"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["default", "recurrent"]


def test_models_gives_each_one_s_true_delay_and_compiles_nothing(tmp_path):
    command = [sys.executable, "-m", "voxsieve", "models"]
    listing = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert not list(tmp_path.rglob("*.nbi"))
    for name, *_, delay_ms, _, _, _ in map(str.split, listing.decode().splitlines()[1:]):
        assert int(delay_ms) == round(voxsieve.load(name).stream(16_000).delay_samples / 16)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train recurrent --speech a --noise b -o c.onnx", "train"),
        ("evaluate --clean a --noisy b", "evaluate"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, capsys, command, extra):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert main(command.split()) == 1
    assert f'pip install ".[{extra}]"' in capsys.readouterr().err
