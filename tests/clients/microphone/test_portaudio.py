import pytest
import signals

from voxsieve import InputError
from voxsieve.clients.microphone.portaudio import list_afresh, load_sounddevice


def test_a_failed_restart_of_portaudio_is_named_and_can_be_tried_again(monkeypatch):
    try:
        sounddevice = load_sounddevice()
    except InputError as error:
        signals.need(False, str(error))

    def fail():
        raise sounddevice.PortAudioError("Unanticipated host error", -9999)

    with monkeypatch.context() as patch:
        patch.setattr(sounddevice, "_initialize", fail)
        with pytest.raises(InputError, match=r"does not start.*host error"):
            list_afresh()
    assert list_afresh() == list(sounddevice.query_devices())
