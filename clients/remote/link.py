"""Carries a conversation over WebSockets, one after another, on a task of its own."""

import asyncio
import logging
import os
import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from websockets import exceptions
from websockets.asyncio.client import ClientConnection, connect

from voxsieve.clients.remote.conversation import Conversation
from voxsieve.clients.remote.errors import ServerError, quoted

CHECK_SECONDS = 0.1
GOODBYE_SECONDS = 1
LARGEST_REPLY_BYTES = 1 << 24
_BUSY_STATUSES = {429, 502, 503, 504}  # From a proxy whose server is away.

log = logging.getLogger("voxsieve.client")
_wire_log = log.getChild("websockets")
_wire_log.setLevel(logging.INFO)  # At DEBUG, websockets logs every header, and so the token.


class Link:
    """Change the conversation, `nudge` the link, and wait `until` the answer is in."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._has_input = asyncio.Event()
        self._has_news = asyncio.Event()
        self._start()

    def nudge(self) -> None:
        """Send what is waiting. A link that was closed connects again."""
        if self._task.cancelled():
            self._start()
        self._has_input.set()
        self._has_news.set()

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait until a condition holds or the link is closed. Raise if the link fails first."""
        while not condition() and not self._task.done():
            self._has_news.clear()
            await self._has_news.wait()
        if not condition():
            self.raise_if_failed()

    def raise_if_failed(self) -> None:
        if self._task.done() and not self._task.cancelled():
            self._task.result()

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)
        self._conversation.is_ready = False

    def _start(self) -> None:
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(lambda _: self._has_news.set())

    async def _run(self) -> None:
        conversation, has_warned = self._conversation, False
        while not conversation.is_finished:
            try:
                await self._converse()
            except ServerError as error:
                was_ready = conversation.is_ready
                pause = conversation.lose(error, monotonic())
                if not conversation.is_finished and (was_ready or not has_warned):
                    limit = conversation.endpoint.retry_seconds
                    log.warning("%s Trying again for up to %g s.", error, limit)
                has_warned = True
                self._has_news.set()
                await asyncio.sleep(pause)

    async def _converse(self) -> None:
        websocket = await self._connect()
        tasks = []
        try:
            await self._await_greeting(websocket)
            tasks = [asyncio.create_task(work(websocket)) for work in (self._read, self._write)]
            while not (await asyncio.wait(tasks[:1], timeout=CHECK_SECONDS))[0]:
                self._conversation.check(monotonic())
            tasks[0].result()
        except ServerError:
            websocket.transport.abort()
            raise
        except exceptions.ConnectionClosed as error:
            server = self._conversation.endpoint.server
            raise ServerError(f"the connection to {server} was lost.") from error
        finally:
            for task in tasks:
                task.cancel()
            await _hang_up(websocket)
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _connect(self) -> ClientConnection:
        endpoint = self._conversation.endpoint
        try:
            return await _ConnectOnce(
                endpoint.url(self._conversation.options),
                additional_headers=endpoint.headers,
                ssl=endpoint.ssl,
                proxy=endpoint.may_use_proxy or None,
                open_timeout=endpoint.timeout_seconds,
                compression=None,
                ping_interval=None,  # A ping would wait behind the audio. `check` does its job.
                max_size=LARGEST_REPLY_BYTES,
                max_queue=None,
                logger=_wire_log,
            )
        except (OSError, ImportError, exceptions.WebSocketException) as error:
            raise _explain(error, self._conversation) from error

    async def _await_greeting(self, websocket: ClientConnection) -> None:
        conversation = self._conversation
        patience = conversation.endpoint.timeout_seconds
        try:
            async with asyncio.timeout(patience):
                conversation.receive(await websocket.recv(), monotonic())
        except (TimeoutError, exceptions.ConnectionClosed) as error:
            if conversation.endpoint.has_answered:
                server = conversation.endpoint.server
                raise ServerError(f"{server} did not greet.", "unreachable") from error
            raise conversation.stranger("it took the connection and did not greet") from error
        self._has_news.set()

    async def _read(self, websocket: ClientConnection) -> None:
        while not self._conversation.is_finished:
            self._conversation.receive(await websocket.recv(), monotonic())
            self._has_news.set()

    async def _write(self, websocket: ClientConnection) -> None:
        """If the socket closes, the reader finds out why."""
        while True:
            self._has_input.clear()
            while (message := self._conversation.next_message()) is not None:
                await websocket.send(message)
            await self._has_input.wait()


class _ConnectOnce(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Follow none: the audio and the token go only where the caller said."""
        return exc


async def _hang_up(websocket: ClientConnection) -> None:
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(GOODBYE_SECONDS):
                await websocket.close()
    finally:
        websocket.transport.abort()


def _explain(error: Exception, conversation: Conversation) -> ServerError:
    """Say in plain words why a connection did not open."""
    endpoint = conversation.endpoint
    match error:
        case ssl.SSLCertVerificationError():
            return ServerError(
                f"the certificate of {endpoint.server} is not trusted: "
                f"{quoted(error.verify_message).rstrip('.')}. "
                "For a private authority, set SSL_CERT_FILE.",
                "bad_certificate",
            )
        case exceptions.InvalidStatus(response=response):
            status = response.status_code
            reason = f"it answered HTTP {status}"
            if locations := response.headers.get_all("Location"):
                reason += f", and points to {quoted(locations[0].partition('?')[0])}"
            if status not in _BUSY_STATUSES and not endpoint.has_answered:
                return conversation.stranger(reason)
        case exceptions.ProxyError() | exceptions.InvalidProxy() | ImportError():
            # The error's own words may hold the proxy's password.
            reason = "the proxy did not connect"
        case exceptions.WebSocketException():
            reason = "it did not answer as a WebSocket server"
            if not endpoint.has_answered:
                hint = "" if endpoint.ssl else ". If it needs TLS, use https://"
                return conversation.stranger(reason + hint)
        case ssl.SSLError():
            reason = f"TLS failed ({error.reason}). If it has no TLS, use http:// in its URL"
        case socket.gaierror():
            reason = "its name was not found"
        case TimeoutError():
            reason = f"no answer in {endpoint.timeout_seconds:g} s"
        case OSError(errno=int(number)):
            reason = os.strerror(number).lower()
        case OSError() if found := re.search(r"Errno (\d+)", str(error)):
            reason = os.strerror(int(found[1])).lower()  # asyncio joins those of all addresses.
        case _:
            reason = quoted(error) or "it hung up"
    if endpoint.may_use_proxy:
        hint = " The environment names a proxy: check it, or set NO_PROXY."
    else:
        hint = "" if endpoint.has_answered else " Is `voxsieve serve` running there?"
    return ServerError(f"cannot reach {endpoint.server}: {reason}.{hint}", "unreachable")
