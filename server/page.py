"""The page at `/`: its files, and the facts about this server that it shows."""

import math
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, Response
from starlette.exceptions import HTTPException

from voxsieve.server.service import Service
from voxsieve.streaming.media.formats import FORMATS
from voxsieve.streaming.model import Model

# Not `mimetypes`: Windows' registry can call a script plain text, and browsers then refuse it.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # After an upgrade, old scripts must not meet new ones.
}

_FOLDER = files("voxsieve.clients") / "browser"
_PAGE = (_FOLDER / "index.html").read_text("utf-8")
_STATIC = {
    file.name: file.read_bytes()
    for file in _FOLDER.iterdir()
    if PurePath(file.name).suffix in _MEDIA_TYPES
}

OPEN_PATHS = {"/", *(f"/static/{name}" for name in _STATIC)}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page(request: Request) -> Response:
    state = "locked" if request.app.state.service.settings.token else "starting"
    return HTMLResponse(_PAGE.replace("{{state}}", state), headers=_HEADERS)


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404)
    return Response(_STATIC[name], headers=_HEADERS, media_type=_MEDIA_TYPES[PurePath(name).suffix])


@router.get("/page.json")
async def facts(request: Request) -> dict[str, Any]:
    service: Service = request.app.state.service
    return {
        "models": [
            _describe(name, batcher.served.model) for name, batcher in service.batchers.items()
        ],
        "max_upload_mib": service.settings.max_upload_mib,
        "max_upload_seconds": service.settings.max_upload_seconds,
        # The other formats would make a download longer than its source.
        "formats": [suffix[1:] for suffix, kind in FORMATS.items() if kind.gapless],
    }


def _describe(name: str, model: Model) -> dict[str, Any]:
    spec = model.spec
    return {
        "name": name,
        "max_reduction_db": None if math.isinf(spec.max_reduction_db) else spec.max_reduction_db,
        "delay_ms": model.delay_ms,
    }
