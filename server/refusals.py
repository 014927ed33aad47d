"""Every reason to turn a client away, with its WebSocket close code and its HTTP status."""

from enum import Enum
from typing import Any


class Cause(Enum):
    BAD_DATA = "bad_data", 1007, 422
    BAD_FRAME = "bad_frame", 1002, 400
    BAD_SETTINGS = "bad_settings", 1008, 400
    BAD_TOKEN = "bad_token", 1008, 401
    BAD_ORIGIN = "bad_origin", 1008, 403
    BAD_HOST = "bad_host", 1008, 403
    NOT_FOUND = "not_found", 1008, 404
    BAD_METHOD = "bad_method", 1008, 405
    IDLE = "idle", 1008, 408
    NOT_READING = "not_reading", 1008, 408
    TOO_BIG = "too_big", 1009, 413
    FAULT = "fault", 1011, 500
    RESTARTING = "restarting", 1012, 503
    FULL = "full", 1013, 503
    DRAINING = "draining", 1013, 503

    def __init__(self, label: str, close_code: int, status: int) -> None:
        self.label = label
        self.close_code = close_code
        self.status = status

    @property
    def may_pass(self) -> bool:
        """Whether another attempt may succeed: the server was away, or the client too slow."""
        return self.status in (408, 503)


class Refusal(Exception):
    """The end of a stream or a request. The message is for the client, and never for the log."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def body(self, code: int) -> dict[str, Any]:
        reason = {"cause": self.cause.label, "retry": self.cause.may_pass, "message": self.message}
        return {"type": "error", "code": code, **reason}
