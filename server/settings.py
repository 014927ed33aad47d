"""What an operator can set. Each field is an option of `voxsieve serve`."""

import math
import re
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import urlsplit

from voxsieve.streaming.errors import InputError

MIB = 1 << 20


def _option(default: Any, kind: type, meaning: str, low: float = 0, high: float = math.inf) -> Any:
    return field(default=default, metadata={"kind": kind, "help": meaning, "range": (low, high)})


@dataclass(frozen=True)
class Settings:
    host: str = _option("127.0.0.1", str, "the address to listen on")
    port: int = _option(8000, int, "the port to listen on; 0 picks a free one", high=65_535)
    workers: int = _option(1, int, "processes; give each a core", low=1, high=1024)
    model: tuple[str, ...] = _option(
        ("default",),
        tuple,
        "a bundled model or an .onnx file; repeat it to serve several, of which the first is "
        "for clients that name none",
    )
    max_streams: int | None = _option(
        None,
        int,
        "streams of the default model, over all workers; other models count by their cost "
        "(default: what the measured cost allows)",
        low=1,
    )
    no_token: bool = _option(False, bool, "serve without a token on any address")
    allow_origin: tuple[str, ...] = _option(
        (), tuple, "a site whose pages may use the server, such as https://app.example.com"
    )
    allow_host: tuple[str, ...] = _option((), tuple, "a name by which the server may be reached")
    drain_seconds: float = _option(5, float, "how long calls carry on after SIGTERM")
    idle_seconds: float = _option(
        40, float, "drop a client that answers nothing, or reads nothing, for this long", low=1
    )
    max_message_mib: float = _option(4, float, "the largest WebSocket message", low=0.001)
    max_unsent_mib: float = _option(
        4, float, "output that waits for one client before its input is held back", low=0.001
    )
    max_queued_mib: float = _option(
        256, float, "input and output that wait in one worker, over all streams", low=0.001
    )
    max_uploads: int = _option(8, int, "uploads that one worker holds at a time", low=1)
    max_upload_mib: float = _option(512, float, "the largest upload", low=0.001)
    max_upload_seconds: float = _option(4 * 3600, float, "the longest audio in an upload", low=1)
    max_result_mib: float = _option(4096, float, "the largest cleaned file", low=0.001)
    token: str | None = field(default=None, repr=False)  # No option: `ps` would show it.

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.metadata.get("kind") in (int, float) and value is not None:
                low, high = option.metadata["range"]
                if not low <= value <= high or value == math.inf:
                    span = f"{low} or more" if high == math.inf else f"from {low} to {high}"
                    raise InputError(f"{flag(option.name)} must be {span}, not {value}.")
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("VOXSIEVE_TOKEN must be printable ASCII, with no spaces.")
        if self.token and self.no_token:
            raise InputError("VOXSIEVE_TOKEN is set, and so is --no-token. Choose one.")
        for origin in self.allow_origin:
            if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*\s]+", origin):
                raise InputError(
                    f"--allow-origin takes a scheme and a host with no path, such as "
                    f"https://app.example.com, not {origin!r}."
                )
        for host in self.allow_host:
            if "*" in host or host_name(host) != host.lower():
                raise InputError(
                    f"--allow-host takes a name alone, such as voice.example.com, not {host!r}."
                )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def host_name(authority: str) -> str:
    """The name in `name:port`, in lower case. Empty if there is none."""
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""
