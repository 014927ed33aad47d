"""Clean live streams over WebSocket, and files over HTTP."""

import argparse
import os
from dataclasses import fields
from typing import Any

from voxsieve.server.settings import Settings, flag
from voxsieve.streaming.errors import InputError

OPTIONS = [option for option in fields(Settings) if option.metadata]
_SWITCH_WORDS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_ARGUMENTS: dict[type, dict[str, Any]] = {
    bool: {"action": "store_true"},
    tuple: {"action": "append", "metavar": "NAME"},
    str: {},
    int: {"type": int, "metavar": "N"},
    float: {"type": float, "metavar": "N"},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each option can be set as a variable too, such as VOXSIEVE_MAX_STREAMS=200, with commas "
        "in a list. The access token is VOXSIEVE_TOKEN."
    )
    for option in OPTIONS:
        kind, meaning = option.metadata["kind"], option.metadata["help"]
        if option.default and kind is not tuple:
            meaning += f" (default: {option.default})"
        parser.add_argument(flag(option.name), default=None, help=meaning, **_ARGUMENTS[kind])


def run(arguments: argparse.Namespace) -> int:
    settings = read_settings(arguments)

    from voxsieve.server.launch import serve

    return serve(settings)


def read_settings(arguments: argparse.Namespace) -> Settings:
    """An option wins over its variable, and an empty variable counts as unset."""
    chosen: dict[str, Any] = {"token": os.environ.get("VOXSIEVE_TOKEN") or None}
    for option in OPTIONS:
        kind, variable = option.metadata["kind"], f"VOXSIEVE_{option.name.upper()}"
        if (given := getattr(arguments, option.name)) is not None:
            chosen[option.name] = kind(given)
        elif os.environ.get(variable):
            chosen[option.name] = _read_variable(variable, kind)
    return Settings(**chosen)


def _read_variable(variable: str, kind: type) -> object:
    text = os.environ[variable]
    if kind is tuple:
        return tuple(part.strip() for part in text.split(","))
    try:
        return _SWITCH_WORDS[text.lower()] if kind is bool else kind(text)
    except KeyError, ValueError:
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{variable} must be {wanted}, not {text!r}.") from None
