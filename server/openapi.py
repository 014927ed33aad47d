"""The OpenAPI document, with the token and the errors, which FastAPI cannot see in the routes."""

from collections.abc import Container
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from voxsieve.server.refusals import Cause

_ERROR = {
    "type": "object",
    "required": ["type", "code", "cause", "retry", "message"],
    "properties": {
        "type": {"const": "error"},
        "code": {"type": "integer", "description": "The HTTP status."},
        "cause": {"enum": [cause.label for cause in Cause]},
        "retry": {"type": "boolean", "description": "Whether another attempt may succeed."},
        "message": {"type": "string"},
    },
}
_REFUSAL = {
    "description": "A refusal, with its cause.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}


def describe(app: FastAPI, open_paths: Container[str]) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    document["components"] = {
        "schemas": {"Error": _ERROR},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)  # FastAPI's own form of error is never sent.
            if path not in open_paths:
                operation["security"] = [{"token": []}]
                operation["responses"] |= {"4XX": _REFUSAL, "5XX": _REFUSAL}
    return document
