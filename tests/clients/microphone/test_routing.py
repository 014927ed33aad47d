from dataclasses import replace

import pytest

from voxsieve import InputError
from voxsieve.clients.microphone.devices import Device, find_device
from voxsieve.clients.microphone.portaudio import explain
from voxsieve.clients.microphone.routing import Route

MONITOR = Device(1, "Monitor of USB Headset", "usb.monitor", "input", 48_000, 2, monitor_of="usb")
LAPTOP = Device(2, "Built-in Microphone", "laptop", "input", 48_000, 2)
HEADSET = Device(3, "USB Headset", "usb.in", "input", 16_000, 1)
WEBCAM = Device(4, "USB Webcam 9200", "webcam", "input", 32_000, 2)
PHONES = Device(5, "USB Headset", "usb", "output", 48_000, 2)
SPEAKERS = Device(6, "Speakers", "speakers", "output", 48_000, 2)
OURS = Device(7, "voxsieve", "voxsieve", "input", 48_000, 1, is_hardware=False, is_virtual=True)
ALL = [MONITOR, LAPTOP, HEADSET, WEBCAM, PHONES, SPEAKERS, OURS]


def having(default, *, without=()):
    return [replace(d, is_default=d == default) for d in ALL if d not in without]


@pytest.mark.parametrize(
    ("wanted", "key"),
    [(3, "usb.in"), ("4", "webcam"), ("HEADSET", "usb.in"), ("monitor of", "usb.monitor"),
     ("usb.monitor", "usb.monitor"), ("9200", "webcam"), ("default", "laptop")],
)  # fmt: skip
def test_a_device_is_found_by_number_or_part_of_a_name(wanted, key):
    assert find_device(having(LAPTOP), "input", wanted).key == key


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        ("usb", "several input devices: 3 USB Headset, 4 USB Webcam 9200. Give its number"),
        ("yeti", 'no input device matches "yeti". Inputs: 1 Monitor.*voxsieve devices'),
        (5, 'no input device matches "5"'),
        ("", 'no input device matches ""'),
        ("\x1b[2J", r'matches "\\x1b\[2J"'),
    ],
)
def test_an_unknown_or_ambiguous_name_lists_the_choices(wanted, words):
    with pytest.raises(InputError, match=words):
        find_device(ALL, "input", wanted)


def test_named_devices_are_waited_for_and_never_swapped():
    route = Route(having(HEADSET), "headset", "headset", virtual=False)
    unplugged = having(LAPTOP, without=[HEADSET, PHONES])
    assert (route.find_input(unplugged), route.find_output(unplugged)) == (None, None)
    back = [replace(device, number=device.number + 10) for device in having(LAPTOP)]
    assert (route.find_input(back).key, route.find_output(back).key) == ("usb.in", "usb")


def test_the_default_is_followed_but_not_to_ourselves_or_to_a_monitor():
    route = Route(having(LAPTOP), None, None, virtual=True)
    assert route.find_input(having(WEBCAM)).key == "webcam"
    assert route.find_input(having(OURS)).key == "webcam"
    assert route.find_input(having(MONITOR, without=[WEBCAM])).key == "laptop"
    assert route.find_input(having(MONITOR, without=[LAPTOP, HEADSET, WEBCAM])) is None
    assert Route(having(OURS), None, None, virtual=True).input.key == "laptop"


def test_a_virtual_microphone_that_another_run_has_left_is_used_only_by_name():
    route = Route(having(OURS), None, "speakers", virtual=False)
    assert route.find_input(having(OURS)).key == "laptop"
    assert Route(having(OURS), "voxsieve", "speakers", virtual=False).input.key == "voxsieve"


def test_with_no_microphone_a_sound_cards_monitor_does_not_stand_in():
    with pytest.raises(InputError, match=r"there is no microphone\. Plug one in"):
        Route(having(MONITOR, without=[LAPTOP, HEADSET, WEBCAM]), None, None, virtual=True)


@pytest.mark.parametrize(("input", "output"), [("voxsieve", None), ("monitor", "headset")])
def test_a_loop_is_refused(input, output):
    with pytest.raises(InputError, match="would listen to itself"):
        Route(ALL, input, output, virtual=output is None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Device unavailable", "USB Headset is busy. Close the program that holds it"),
        ("Invalid sample rate", "refuses a rate of 16000 Hz. Try --sample-rate"),
        ("Insufficient memory", "cannot open USB Headset .*Insufficient memory"),
    ],
)
def test_portaudios_errors_get_a_remedy(portaudio, text, words):
    import sounddevice

    code = next(
        code
        for code in range(-10_000, -9_970)
        if sounddevice._ffi.string(sounddevice._lib.Pa_GetErrorText(code)).decode() == text
    )
    with pytest.raises(sounddevice.PortAudioError) as caught:
        sounddevice._check(code, "Error opening RawInputStream")
    with pytest.raises(InputError, match=words):
        raise InputError(explain(caught.value, HEADSET, 16_000))
