import pytest

from voxsieve.streaming.media.atomic import replacing
from voxsieve.streaming.media.discovery import find_media


def test_file_appears_only_when_complete(tmp_path):
    path = tmp_path / "talk.wav"
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert find_media(tmp_path) == []
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "new"


def test_interrupt_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "talk.wav"
    path.write_text("old")

    def write_half():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o664])
def test_replaced_file_keeps_its_permissions(tmp_path, mode):
    path = tmp_path / "talk.wav"
    path.touch()
    path.chmod(mode)
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert temporary.stat().st_mode & 0o077 == 0
    assert path.stat().st_mode & 0o777 == mode
