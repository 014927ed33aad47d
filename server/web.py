"""The HTTP side: probes, metrics, the list of models, and the guard in front of them."""

import asyncio
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from voxsieve.server import denoise_route, openapi, page, reference
from voxsieve.server.catalog import NARROW_RATE
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.service import Service

OPEN_PATHS = {"/healthz", "/readyz", "/docs", "/openapi.json", *page.OPEN_PATHS}
LINGER_SECONDS = 1

router = APIRouter()


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="voxsieve",
        version=version("voxsieve"),
        description="Speech separation. Live audio goes over a WebSocket, at `/v1/stream`.",
        docs_url=None,
        redoc_url=None,
        exception_handlers=dict.fromkeys(
            [Refusal, RequestValidationError, HTTPException, ClientDisconnect, Exception], _explain
        ),
    )
    app.state.service = service
    app.include_router(router)
    app.include_router(denoise_route.router)
    app.include_router(page.router)
    app.include_router(reference.router)
    app.openapi = partial(openapi.describe, app, OPEN_PATHS)  # type: ignore[method-assign]
    app.add_middleware(_Guard)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=[origin.lower() for origin in service.settings.allow_origin],
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=["Voxsieve-Notes"],
    )
    return app


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """Succeeds while the server runs."""
    return {"status": "ok"}


@router.get("/readyz")
async def readyz(request: Request) -> Response:
    """Succeeds from when the models are warm until a shutdown begins."""
    if request.app.state.service.is_draining:
        return JSONResponse({"status": "draining"}, 503)
    return JSONResponse({"status": "ready"})


@router.get("/v1/models")
async def models(request: Request) -> dict[str, Any]:
    """The served models. `cost` is what a 16 kHz stream counts for against the limit."""
    service: Service = request.app.state.service
    listed = [
        {
            "name": name,
            "family": batcher.served.model.spec.family,
            "sample_rate": batcher.served.model.spec.sample_rate,
            "cost": service.admission.weigh(batcher.served, NARROW_RATE),
        }
        for name, batcher in service.batchers.items()
    ]
    return {"default": listed[0]["name"], "models": listed}


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over the workers."""
    return Response(request.app.state.service.metrics.render(), media_type=CONTENT_TYPE_LATEST)


class _Guard:
    """Checks the site and the token of every request, before any of its body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            request = Request(scope, receive)
            access, headers = request.app.state.service.access, request.headers
            try:
                access.check_site(headers.get("host", ""), headers.get("origin"))
                if scope["path"] not in OPEN_PATHS:
                    access.check_token(headers.get("authorization", ""))
            except Refusal as refusal:
                answer = await _explain(request, refusal)
        await answer(scope, receive, send)


async def _explain(request: Request, error: Exception) -> Response:
    refusal = _as_refusal(error)
    cause, metrics = refusal.cause, request.app.state.service.metrics
    counter = metrics.errors if hasattr(request.state, "is_admitted") else metrics.refusals
    counter.labels(cause.label).inc()
    await _discard_body(request)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(cause.status)
    return JSONResponse(
        refusal.body(cause.status), cause.status, getattr(error, "headers", headers)
    )


async def _discard_body(request: Request) -> None:
    """Closing a socket with unread input resets it, and the client may never see the answer."""
    if "expect" in request.headers:  # This client waits for leave to send its body.
        return
    with suppress(TimeoutError, ClientDisconnect, RuntimeError):  # The last: it is read already.
        async with asyncio.timeout(LINGER_SECONDS):
            async for _ in request.stream():
                pass


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            problem = error.errors()[0]
            return Refusal(Cause.BAD_SETTINGS, f"{problem['loc'][-1]}: {problem['msg']}.")
        case HTTPException(status_code=405):
            return Refusal(Cause.BAD_METHOD, "this path does not take this method. See /docs.")
        case HTTPException():
            return Refusal(Cause.NOT_FOUND, "nothing is served over HTTP at this path. See /docs.")
        case ClientDisconnect():
            return Refusal(Cause.BAD_DATA, "the client hung up.")
    return Refusal(Cause.FAULT, "the server failed on this request. Its log says why.")
