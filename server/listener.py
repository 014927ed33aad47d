"""Binds the server's port."""

import socket

from voxsieve.streaming.errors import InputError


def bind(host: str, port: int, *, shared: bool = False) -> socket.socket:
    """Bind without listening. The kernel spreads connections evenly over `shared` sockets."""
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(addresses)  # IPv4, if the name has both.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        if shared:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"cannot listen on {host} port {port}: {cause}. See --host and --port."
        ) from error
    return listener
