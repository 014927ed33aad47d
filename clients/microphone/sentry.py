"""Keeps out the sound of a microphone that PulseAudio has put in the place of ours.

The server reports a move before it sends the new microphone's first block. So the thread that takes
each block reads those reports itself, and none slips through however late another thread is.
"""

from voxsieve.clients.microphone.server_link import TAG, ServerLink


class Sentry:
    """Watches the stream with this `tag`, which belongs on the source of this `index`."""

    def __init__(self, tag: str, index: int) -> None:
        self._tag, self._index = tag, index
        self._link = ServerLink("voxsieve", events=("source_output",))
        self._link.has_news()  # Connects.
        self._is_in_place = True

    def is_in_place(self) -> bool:
        if self._is_in_place and self._link.has_news():
            ours = [r for r in self._link.recorders() if r.proplist.get(TAG) == self._tag]
            self._is_in_place = all(recorder.source == self._index for recorder in ours)
        return self._is_in_place

    @property
    def has_seen_a_move(self) -> bool:
        return not self._is_in_place

    def close(self) -> None:
        self._link.close()
