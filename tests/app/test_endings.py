import os
import subprocess
import sys

LAUNCH = """
from voxsieve import cli
import sys
cli.models.run, sys.argv[1:] = run, ["models"]
sys.exit(cli.launch())
"""
# The signal comes where one nearly always comes on a first run: as LLVM hands back its code.
COMPILING = """
import signal, time, numba
from numba.core.codegen import CPUCodeLibrary
hook = CPUCodeLibrary._object_compiled_hook
def interrupted(*arguments):
    if not sent:
        sent.append(True)
        signal.raise_signal(signal.SIGINT)
    hook(*arguments)
sent, CPUCodeLibrary._object_compiled_hook = [], interrupted
def run(_):
    numba.njit(lambda: 1)()
    for _ in range(500):
        time.sleep(0.01)
    return 0
"""


def launch(code, **options):
    """Run a command whose `run` is in `code`, and return its status and its messages."""
    done = subprocess.run(
        [sys.executable, "-c", code + LAUNCH],
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": ""},
        **options,
    )
    return done.returncode, done.stderr


def test_a_closed_pipe_ends_any_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert launch("run = lambda _: print('a table') or 0", stdout=pipe) == (141, b"")


def test_ctrl_c_while_the_engine_compiles_is_not_lost():
    assert launch(COMPILING) == (130, b"interrupted\n")
