"""The virtual microphone on a sound server: an output that we play into, offered as an input."""

from voxsieve.clients.microphone.server_link import NOT_LINKED, ServerLink
from voxsieve.streaming.errors import InputError

SOURCE, FEED = "voxsieve", "voxsieve_feed"
STAND_IN = "voxsieve_stand_in"
PLACEHOLDER = "auto_null"  # The "Dummy Output", which a server offers only while it has no other.
NOT_OUTPUTS = (FEED, STAND_IN, PLACEHOLDER)
OWNER = "voxsieve_virtual"  # How the name of the client that keeps it starts.
_FORMAT = "format=float32le rate=48000 channels=1 channel_map=mono"
# With rewinds, an idle null sink works 2 s ahead, and its recorders hear that late.
# As the default output, it would send every program's sound into the call. So it ranks below all
# others: by its class on PulseAudio, and by its priority on PipeWire, where having none means -1.
_FEED_ARGUMENTS = (
    f"sink_name={FEED} {_FORMAT} norewinds=1 "
    "sink_properties=\"device.description='Internal feed, not a speaker' "
    'device.class=modem priority.session=-200"'
)
_STAND_IN_ARGUMENTS = (
    f"sink_name={STAND_IN} "
    "sink_properties=\"device.description='Dummy Output' priority.session=-100\""
)
# Programs hide monitors from their menus, so the feed's monitor is remapped to a plain source.
_SOURCE_ARGUMENTS = (
    f"source_name={SOURCE} master={FEED}.monitor {_FORMAT} "
    f'source_properties="device.description={SOURCE} device.icon_name=audio-input-microphone"'
)


class VirtualMicrophone:
    """One that a crash has left is taken over, so that a call which records from it goes on."""

    def __init__(self, link: ServerLink) -> None:
        self._link = link
        self._is_ours = False
        self._listeners: set[int] = set()

    def provide(self) -> None:
        """Make it, unless it is there."""
        link = self._link
        if not self._is_ours:
            if any(name.startswith(OWNER) and name != link.name for name in link.clients()):
                raise InputError(
                    "another voxsieve mic already provides the virtual microphone. Stop it first. "
                    "If it is the service: `systemctl --user stop voxsieve-mic`."
                )
            self._is_ours = True
        self._tend_stand_in()
        if not (link.listing().find(FEED) and link.listing().find(SOURCE)):
            self._remove_microphone()
            link.load("module-null-sink", _FEED_ARGUMENTS)
            link.await_device(FEED)
            link.load("module-remap-source", _SOURCE_ARGUMENTS)
            link.await_device(SOURCE)

    def has_listener(self) -> bool:
        """One that PipeWire is linking again still counts, since no event need tell when it is."""
        listing = self._link.listing()
        source = listing.find(SOURCE)
        self._listeners = {
            recorder.index
            for recorder in listing.recorders
            if (source and recorder.source == source.index and not recorder.corked)
            or (recorder.source == NOT_LINKED and recorder.index in self._listeners)
        }
        return bool(self._listeners)

    def remove(self) -> None:
        if self._is_ours:
            self._remove_microphone()
            self._link.unload(f"sink_name={STAND_IN}")

    def _remove_microphone(self) -> None:
        # The source goes first, or the server would hand it a real microphone to repeat.
        self._link.unload(f"source_name={SOURCE}")
        self._link.unload(f"sink_name={FEED}")

    def _tend_stand_in(self) -> None:
        """The feed displaces the placeholder, so with no real output another takes its place."""
        names = {sink.name for sink in self._link.listing().sinks}
        is_needed = names.issubset(NOT_OUTPUTS)
        if is_needed and STAND_IN not in names:
            self._link.unload(f"sink_name={STAND_IN}")  # One may be loaded and not yet listed.
            self._link.load("module-null-sink", _STAND_IN_ARGUMENTS)
            self._link.await_device(STAND_IN)
        elif STAND_IN in names and not is_needed:
            self._link.unload(f"sink_name={STAND_IN}")
