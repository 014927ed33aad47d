"""The page at `/docs`. Swagger UI would run a third party's script beside the token's page."""

from html import escape
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

_STYLE = (
    ":root{color-scheme:light dark}"
    "body{font:16px/1.5 system-ui;max-width:50rem;margin:auto;padding:1rem}"
    "h2{margin:2rem 0 0;font:bold 1.1rem monospace}dt{font-family:monospace}"
)
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}

router = APIRouter(include_in_schema=False)


@router.get("/docs")
async def docs(request: Request) -> HTMLResponse:
    document = request.app.openapi()
    parts = [
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">',
        f"<title>voxsieve over HTTP</title><style>{_STYLE}</style><h1>voxsieve over HTTP</h1>",
        f"<p>{_prose(document['info']['description'])} ",
        'For programs, this page is <a href="openapi.json">openapi.json</a>.</p>',
    ]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parts.append(f"<h2>{method.upper()} {path}</h2><p>{_prose(operation['description'])}")
            if "security" in operation:
                parts.append(" Needs the token, if the server has one.")
            options = {own["name"]: own["schema"] for own in operation.get("parameters", [])}
            parts.append(f"</p>{_fields(options)}")
    error = document["components"]["schemas"]["Error"]["properties"]
    parts.append(f"<h2>Errors</h2><p>Each is a JSON object.</p>{_fields(error)}")
    return HTMLResponse("".join(parts), headers=_HEADERS)


def _fields(schemas: dict[str, Any]) -> str:
    rows = [f"<dt>{name}</dt><dd>{_meaning(schema)}</dd>" for name, schema in schemas.items()]
    return f"<dl>{''.join(rows)}</dl>"


def _meaning(schema: dict[str, Any]) -> str:
    words = schema.get("description") or ", ".join(schema.get("enum", []))
    default = f" (default: {schema['default']})" if schema.get("default") else ""
    return _prose((words or schema.get("const") or schema["type"]) + default)


def _prose(markdown: str) -> str:
    pieces = escape(markdown).split("`")
    return "".join(f"<code>{text}</code>" if i % 2 else text for i, text in enumerate(pieces))
