"""`POST /v1/denoise`: a file in, and a clean file out."""

import asyncio
import json
import logging
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from voxsieve.server.protocol import check_choice, check_names, check_reduction
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.service import Service
from voxsieve.server.spool import UPLOAD
from voxsieve.server.upload_process import Job, Report
from voxsieve.streaming.media.formats import FORMATS

_EXTENSIONS = [extension.removeprefix(".") for extension in FORMATS]
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

log = logging.getLogger("voxsieve.server")
router = APIRouter()


@router.post(
    "/v1/denoise",
    response_class=Response,
    responses={200: {"description": "The cleaned file.", "content": _FILE}},
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def denoise(
    request: Request,
    model: Annotated[str | None, Query(description="A name from /v1/models.")] = None,
    max_reduction_db: Annotated[float | None, Query(description="0 returns the input.")] = None,
    output: Literal["speech", "rest"] = "speech",
    format: Annotated[str, Query(description=", ".join(_EXTENSIONS))] = "wav",
) -> Response:
    """Clean the audio or video file that is the request's body."""
    service: Service = request.app.state.service
    settings = service.settings
    given = [name for name, _ in request.query_params.multi_items()]
    check_names(given, ["model", "max_reduction_db", "output", "format"])
    check_choice("format", format, _EXTENSIONS)
    if max_reduction_db is not None:
        check_reduction(max_reduction_db)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise Refusal(Cause.BAD_DATA, "send the file itself as the body, not a form.")
    served = service.batcher_for(model).served
    service.check_open()
    service.uploads.check_size(int(request.headers.get("content-length", 0)))

    async with AsyncExitStack() as holding:
        folder = await holding.enter_async_context(service.uploads.folder())
        job = Job(
            source=folder / UPLOAD,
            result=folder / f"{output}.{format}",
            model=served.name,
            graph=served.model.graph,
            max_reduction_db=max_reduction_db,
            output=output,
            max_seconds=settings.max_upload_seconds,
            max_result_mib=settings.max_result_mib,
        )
        request.state.is_admitted = True
        await service.uploads.save(request.stream(), job.source)
        report = await _clean_while_wanted(service, job, request)
        service.metrics.uploads.labels(served.name).inc()
        service.metrics.audio_seconds.labels(served.name).inc(report.audio_seconds)
        log.info("upload model=%r audio_seconds=%.2f", served.name, report.audio_seconds)
        return _Result(job.result, report.notes, settings.idle_seconds, holding.pop_all())


async def _clean_while_wanted(service: Service, job: Job, request: Request) -> Report:
    cleaning = asyncio.ensure_future(service.uploads.clean(job))
    hang_up = asyncio.ensure_future(request.receive())  # All that can follow the body.
    try:
        await asyncio.wait([cleaning, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not cleaning.done():
            raise ClientDisconnect
        return cleaning.result()
    finally:
        cleaning.cancel()
        hang_up.cancel()
        await asyncio.wait([cleaning])  # Nothing may write to the folder while it is removed.


class _Result(FileResponse):
    """Sends a file, and frees its folder however the sending ends."""

    def __init__(
        self, path: Path, notes: list[str], patience_seconds: float, holding: AsyncExitStack
    ) -> None:
        # Notes can quote the upload's tags. As JSON they are one line of ASCII.
        headers = {"Voxsieve-Notes": json.dumps([note[:200] for note in notes[:8]])}
        super().__init__(path, headers=headers, filename=path.name)
        self._patience_seconds = patience_seconds
        self._holding = holding

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            await asyncio.wait_for(send(message), self._patience_seconds)

        with suppress(Refusal):  # The status has gone out, so a short body must tell.
            async with self._holding:
                await super().__call__(scope, receive, send_in_time)
