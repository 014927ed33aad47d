"""What a client may say: the options in its query, and its text messages."""

import json
import reprlib
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl

from voxsieve.server.refusals import Cause, Refusal
from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.shaping import floor_for

STREAM_PATH = "/v1/stream"
SUBPROTOCOL = "voxsieve"
TOKEN_SUBPROTOCOL_PREFIX = "bearer."
MAX_TEXT_BYTES = 4096  # Far above any command, and too little JSON to hold up other streams.

_CHOICES: dict[str, Collection[str]] = {
    "encoding": ENCODINGS,
    "output": ("speech", "rest", "both"),
    "events": ("speech",),
    "reply": ("each",),
}


@dataclass(frozen=True)
class StreamOptions:
    sample_rate: int
    encoding: str = "s16le"
    model: str | None = None
    max_reduction_db: float | None = None
    output: str = "speech"
    events: str | None = None
    reply: str | None = None


class Command(NamedTuple):
    type: Literal["configure", "flush", "end"]
    max_reduction_db: float | None = None


def parse_options(query: str) -> StreamOptions:
    pairs = parse_qsl(query, keep_blank_values=True)
    check_names([name for name, _ in pairs], [option.name for option in fields(StreamOptions)])
    chosen: dict[str, Any] = dict(pairs)
    # A guess at the rate would give no error, only bad sound.
    if "sample_rate" not in chosen:
        raise Refusal(Cause.BAD_SETTINGS, "sample_rate is missing. Add ?sample_rate=16000.")
    for name, choices in _CHOICES.items():
        if name in chosen:
            check_choice(name, chosen[name], choices)
    chosen["sample_rate"] = _number("sample_rate", chosen["sample_rate"], int)
    if "max_reduction_db" in chosen:
        decibels = _number("max_reduction_db", chosen["max_reduction_db"], float)
        chosen["max_reduction_db"] = check_reduction(decibels)
    return StreamOptions(**chosen)


def parse_command(text: bytes) -> Command:
    try:
        message = json.loads(text.decode(), parse_int=float)
    except (ValueError, RecursionError) as error:
        raise Refusal(Cause.BAD_DATA, f"a text message is not valid JSON: {error}.") from error
    match message:
        case {"type": "configure", "max_reduction_db": decibels} if len(message) == 2:
            return Command("configure", None if decibels is None else check_reduction(decibels))
        case {"type": "configure"}:
            raise Refusal(
                Cause.BAD_SETTINGS,
                f"configure takes max_reduction_db alone, not {reprlib.repr(message)}.",
            )
        case {"type": "flush" | "end" as kind}:
            return Command(kind)
    raise Refusal(
        Cause.BAD_DATA,
        f'unknown message {reprlib.repr(message)}: "type" must be configure, flush or end.',
    )


def check_names(given: list[str], known: Collection[str]) -> None:
    """Refuse a misspelt option, which would otherwise do nothing in silence."""
    for name in given:
        check_choice("an option", name, known)
        if given.count(name) > 1:
            raise Refusal(Cause.BAD_SETTINGS, f"{name} is given twice.")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise Refusal(
            Cause.BAD_SETTINGS,
            f"{name} must be one of {', '.join(choices)}, not {reprlib.repr(value)}.",
        )


def check_reduction(decibels: float) -> float:
    try:
        floor_for(decibels)
    except InputError as error:
        raise Refusal(Cause.BAD_SETTINGS, str(error)) from error
    return decibels


def _number(name: str, text: str, kind: type) -> Any:
    try:
        return kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise Refusal(
            Cause.BAD_SETTINGS, f"{name} must be {wanted}, not {reprlib.repr(text)}."
        ) from None
