import subprocess
import sys
import tempfile

from voxsieve.server import spool

KILLED = """
import os
from voxsieve.server import spool
folder, holding = spool.make_folder()
(folder / "upload").write_text("private")
os.kill(os.getpid(), 9)
"""


def test_the_upload_of_a_killed_server_is_removed_and_a_live_one_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    subprocess.run([sys.executable, "-c", KILLED])
    assert len(list(tmp_path.glob("*/upload"))) == 1
    live, holding = spool.make_folder()
    with holding:
        (live / "upload").write_text("in use")
        spool.remove_abandoned()
        assert list(tmp_path.glob("*/upload")) == [live / "upload"]
    assert not list(tmp_path.iterdir())


def test_a_users_own_folder_and_an_older_servers_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    names = ["examples/talk.wav", "MainProcess-ab12cd34/upload"]
    files = [tmp_path / f"{spool.PREFIX}{name}" for name in names]
    for file in files:
        file.parent.mkdir()
        file.touch()
    spool.remove_abandoned()
    assert all(file.exists() for file in files)
