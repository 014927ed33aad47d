"""The virtual microphone on a sound server: an output that we play into, offered as an input."""

from voxsieve.clients.microphone.server_link import ServerLink
from voxsieve.streaming.errors import InputError

SOURCE, FEED = "voxsieve", "voxsieve_feed"
OWNER = "voxsieve_virtual"  # How the name of the client that keeps it starts.
_FORMAT = "format=float32le rate=48000 channels=1 channel_map=mono"
# With rewinds, an idle null sink works 2 s ahead, and its recorders hear that late.
_FEED_ARGUMENTS = (
    f"sink_name={FEED} {_FORMAT} norewinds=1 "
    "sink_properties=\"device.description='Internal feed, not a speaker' priority.session=0\""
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
        if not (link.listing().find(FEED) and link.listing().find(SOURCE)):
            self.remove()
            link.load("module-null-sink", _FEED_ARGUMENTS)
            link.await_device(FEED)
            link.load("module-remap-source", _SOURCE_ARGUMENTS)
            link.await_device(SOURCE)

    def has_listener(self) -> bool:
        listing = self._link.listing()
        source = listing.find(SOURCE)
        return bool(source) and any(
            recorder.source == source.index and not recorder.corked
            for recorder in listing.recorders
        )

    def remove(self) -> None:
        if self._is_ours:
            # The source goes first, or the server would hand it a real microphone to repeat.
            self._link.unload(f"source_name={SOURCE}")
            self._link.unload(f"sink_name={FEED}")
