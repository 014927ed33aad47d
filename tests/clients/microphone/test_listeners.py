"""Who counts as listening, in listings that a real PipeWire gives only now and then."""

from types import SimpleNamespace


def test_a_listener_counts_while_it_is_linked_again_and_a_stranger_does_not(portaudio):
    from voxsieve.clients.microphone.server_link import NOT_LINKED, Listing
    from voxsieve.clients.microphone.virtual import SOURCE, VirtualMicrophone

    ours, other = 5, 6
    listing = Listing(None, [SimpleNamespace(name=SOURCE, index=ours)], [], [], [])
    microphone = VirtualMicrophone(SimpleNamespace(listing=lambda: listing))

    def listens(source):
        listing.recorders[:] = [SimpleNamespace(index=1, source=source, corked=False)]
        return microphone.has_listener()

    places = [NOT_LINKED, ours, NOT_LINKED, NOT_LINKED, other, NOT_LINKED]
    assert [listens(place) for place in places] == [False, True, True, True, False, False]
