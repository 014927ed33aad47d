"""Who may use the server: the token, and the checks that keep other sites' pages out."""

import hashlib
import hmac
import ipaddress
import reprlib
from urllib.parse import unquote

from voxsieve.server.protocol import TOKEN_SUBPROTOCOL_PREFIX
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.settings import Settings, host_name


class Access:
    def __init__(self, settings: Settings) -> None:
        """`settings.host` is the address that was bound, not a name."""
        self._digest = _digest(settings.token) if settings.token else None
        self._origins = {origin.lower() for origin in settings.allow_origin}
        self._hosts = {"localhost", *(host.lower() for host in settings.allow_host)}
        self._checks_host = is_loopback(settings.host) or bool(settings.allow_host)

    def check_site(self, host: str, origin: str | None) -> None:
        # A site can point its own name at this machine, and its pages then pass as same-origin.
        # It cannot do that with an address.
        name = host_name(host)
        if self._checks_host and name not in self._hosts and not _is_address(name):
            raise Refusal(
                Cause.BAD_HOST,
                f"the Host {reprlib.repr(name)} is not allowed. Admit it with --allow-host.",
            )
        if origin is None or origin.lower() in self._origins:
            return
        if origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise Refusal(
                Cause.BAD_ORIGIN,
                f"the Origin {origin[:200]!r} is not allowed. Admit it with --allow-origin.",
            )

    def check_token(self, authorization: str, subprotocols: str = "") -> None:
        if self._digest is None:
            return
        scheme, _, token = authorization.partition(" ")
        offered = [token.strip()] if scheme.lower() == "bearer" else []
        offered += [
            unquote(name.removeprefix(TOKEN_SUBPROTOCOL_PREFIX))
            for name in map(str.strip, subprotocols.split(","))
            if name.startswith(TOKEN_SUBPROTOCOL_PREFIX)
        ]
        if not offered:
            raise Refusal(
                Cause.BAD_TOKEN, "a token is needed. Send `Authorization: Bearer <token>`."
            )
        if not hmac.compare_digest(_digest(offered[0]), self._digest):
            raise Refusal(Cause.BAD_TOKEN, "the token is wrong.")


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _digest(token: str) -> bytes:
    """Digests are all of one length, so comparing them does not give the token's away."""
    return hashlib.sha256(token.encode(errors="backslashreplace")).digest()
