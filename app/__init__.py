"""Real-time speech separation.

The names load on first use, so that importing voxsieve and printing its help are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voxsieve.api import denoise, separate
    from voxsieve.clients.remote.blocking import Client
    from voxsieve.clients.remote.client import AsyncClient
    from voxsieve.clients.remote.errors import ServerError
    from voxsieve.models.bundled import load
    from voxsieve.streaming.errors import InputError
    from voxsieve.streaming.model import Model
    from voxsieve.streaming.stream import Stream, process_many

__all__ = [
    "AsyncClient",
    "Client",
    "InputError",
    "Model",
    "ServerError",
    "Stream",
    "denoise",
    "load",
    "process_many",
    "separate",
]

_HOMES = {
    "AsyncClient": "clients.remote.client",
    "Client": "clients.remote.blocking",
    "InputError": "streaming.errors",
    "Model": "streaming.model",
    "ServerError": "clients.remote.errors",
    "Stream": "streaming.stream",
    "denoise": "api",
    "load": "models.bundled",
    "process_many": "streaming.stream",
    "separate": "api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'voxsieve' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"voxsieve.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
