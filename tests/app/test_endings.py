import os
import subprocess
import sys

# A command whose whole output still waits in Python's buffer when it returns.
BRIEF = """
import sys
from voxsieve import cli
cli.models.run = lambda _: print("a table") or 0
sys.argv[1:] = ["models"]
sys.exit(cli.launch())
"""


def test_a_closed_pipe_ends_any_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run(
            [sys.executable, "-c", BRIEF],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": ""},
        )
    assert (done.returncode, done.stderr) == (141, b"")
