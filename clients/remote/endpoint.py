"""Where a server is, how to get in, and how long to wait for it."""

import ipaddress
import math
import os
import re
from dataclasses import asdict
from numbers import Real
from ssl import SSLContext, create_default_context
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

from voxsieve.clients.remote.errors import quoted
from voxsieve.server.protocol import STREAM_PATH, StreamOptions
from voxsieve.streaming.errors import InputError

DEFAULT_SERVER = "http://127.0.0.1:8000"
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}


class Endpoint:
    """A server and the terms for using it. Nothing connects until there is audio.

    Args:
        server: A base URL: `http://`, `https://`, `ws://` or `wss://`, with any path prefix.
        token: The access token. The default is the variable `VOXSIEVE_TOKEN`.
        model: A name that the server serves. The default is its first.
        retry_seconds: How long to keep trying a server that is full, restarting or gone.
        timeout_seconds: How long a server may take to greet, or stay silent while it owes audio.
        ssl: For a private certificate authority, or a client certificate.
    """

    def __init__(
        self,
        server: str = DEFAULT_SERVER,
        *,
        token: str | None = None,
        model: str | None = None,
        retry_seconds: float = 30,
        timeout_seconds: float = 10,
        ssl: SSLContext | None = None,
    ) -> None:
        self._stream_url = _stream_url(server)
        token = (os.environ.get("VOXSIEVE_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise InputError("the token may hold only visible ASCII characters, and no spaces.")
        if not _as_number(retry_seconds) >= 0:
            raise InputError(f"the time to retry must be 0 or more seconds, not {retry_seconds!r}.")
        check_limit("timeout_seconds", timeout_seconds)
        is_secure = self._stream_url.startswith("wss:")
        if ssl and not is_secure:
            raise InputError(f"ssl is given, but {server} is neither https:// nor wss://.")
        self.server = server
        self.model = model
        self.retry_seconds = retry_seconds
        self.timeout_seconds = timeout_seconds
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Made here, since loading certificates would hold up an event loop at every attempt.
        self.ssl = (ssl or create_default_context()) if is_secure else None
        # Until a server has answered, silence means a wrong address, and is not worth a retry.
        self.has_answered = False

    def url(self, options: StreamOptions) -> str:
        chosen = {name: value for name, value in asdict(options).items() if value is not None}
        return f"{self._stream_url}?{urlencode(chosen)}"

    @property
    def may_use_proxy(self) -> bool:
        """Whether the environment names one for this host. None can reach our own loopback."""
        parts = urlsplit(self._stream_url)
        has_proxy = bool(getproxies().keys() - {"no"}) and not proxy_bypass(parts.netloc)
        return has_proxy and not _is_loopback(parts.hostname or "")


def check_limit(name: str, seconds: object) -> None:
    if not _as_number(seconds) > 0:
        raise InputError(f"{name} must be more than 0, or math.inf for no limit, not {seconds!r}.")


def _as_number(value: object) -> float:
    """NaN, which fails every comparison, stands for what is no number."""
    return float(value) if isinstance(value, Real) else math.nan


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _stream_url(server: object) -> str:
    server = str(server)  # None, from a variable that is not set, is refused like any other.
    if re.search(r"[@?#]", server):  # The URL is not shown, since it may hold a secret.
        raise InputError(
            "the server's URL must have no user name, query or fragment. "
            "A token goes in the variable VOXSIEVE_TOKEN."
        )
    try:
        parts = urlsplit(server)
        is_valid = parts.scheme in _SCHEMES and parts.port != 0
        is_valid &= bool((parts.hostname or "").encode("idna"))
    except ValueError:
        is_valid = False
    if not is_valid or not server.isprintable() or " " in server:
        raise InputError(
            f"'{quoted(server)}' is not a server's URL. Write it like {DEFAULT_SERVER}, "
            "with http://, https://, ws:// or wss://."
        )
    prefix = parts.path.rstrip("/").removesuffix(STREAM_PATH)
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{prefix}{STREAM_PATH}"
