"""The life of one WebSocket: it joins a wire to a session, and to its model's batcher.

uvicorn hands each upgraded socket to this class in place of its own. Through ASGI a handler can
neither explain an oversized message, nor drop a client that does not read, nor limit how much is
parsed at once, and each message costs two task switches.
"""

import asyncio
import json
import logging
from dataclasses import replace
from time import perf_counter
from typing import cast

from voxsieve.server.frames import BINARY
from voxsieve.server.handshake import Handshake
from voxsieve.server.liveness import Liveness
from voxsieve.server.pace import Pace
from voxsieve.server.protocol import STREAM_PATH, parse_options
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.service import Service
from voxsieve.server.session import Session
from voxsieve.server.steps import Separated, Step
from voxsieve.server.wire import Wire

# A balancer that sends this can try another server, which it cannot once the upgrade is made.
RETRY_HEADER = "Voxsieve-Refuse-With-503"
READS_PER_TURN = 64
# What reading and flushing count for in a stream's pace, so that no flood of them passes as live.
READ_SECONDS, FLUSH_SECONDS = 0.0003, 0.05
DONE_DELAY_SECONDS = 0.05  # Time for audio that was sent after `end` to arrive and be refused.
REFUSED_LINGER_SECONDS = 5
# After the drain. A client that plays a backlog reads it in gulps, many seconds apart.
LAST_PATIENCE_SECONDS, BACKLOG_PATIENCE_SECONDS = 3, 10

log = logging.getLogger("voxsieve.server")


class Connection(asyncio.Protocol):
    def __init__(self, service: Service, **_from_uvicorn: object) -> None:
        self.pace = Pace()
        self._service = service
        self._batcher = service.batcher_for(None)  # Until admission, and for a refused client.
        self._session: Session | None = None  # From admission until the goodbye.
        self._weight = self._audio_seconds = 0.0
        self._has_shaken_hands = False
        self._is_blocked = False
        self._is_restarting = False
        self._is_lost = False
        self._opened_at = perf_counter()
        self._liveness = Liveness(REFUSED_LINGER_SECONDS, self._opened_at)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = Wire(cast(asyncio.Transport, transport), self._service.settings)
        self._peer = (transport.get_extra_info("peername") or ["unknown"])[0]
        self._service.connections.add(self)

    def data_received(self, data: bytes) -> None:
        if self._has_shaken_hands:
            self._wire.store(data)
            if self._wire.has_input:
                self._batcher.wake(self)
            return
        self._has_shaken_hands = True  # uvicorn passes the whole request in one call.
        self._greet(Handshake(data))

    def pause_writing(self) -> None:
        self._is_blocked = True

    def resume_writing(self) -> None:
        self._is_blocked = False
        self._batcher.wake(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._is_lost = True
        self._service.connections.discard(self)
        code = self._wire.client_close_code
        self._leave(code or 1006, "client_closed" if code else "vanished")

    def take(self, frames: int, now: float) -> Step | None:
        if self._is_blocked or self._is_lost:
            return None
        try:
            reads = self._read(frames)
            step = self._session.take(frames) if self._session else None
        except Exception as error:
            self.refuse(_as_refusal(error))
            return None
        seconds = reads * READ_SECONDS
        if step:
            audio_seconds = len(step.chunk) / step.sample_rate
            self._audio_seconds += audio_seconds
            seconds += FLUSH_SECONDS if step.is_last else audio_seconds
        self.pace.charge(seconds, now)
        if not step:
            self._carry_on()
        return step

    def deliver(self, step: Step, result: Separated | Exception) -> None:
        if not (session := self._session):
            return
        try:
            if isinstance(result, Exception):
                raise result
            session.answer(step, *result)
        except Exception as error:
            self.refuse(_as_refusal(error))
            return
        self._carry_on()
        if not session.has_ended:
            return
        if session.was_cut_short:
            self.refuse(Refusal(Cause.RESTARTING, "the server is restarting. Connect again."))
        else:
            asyncio.get_running_loop().call_later(DONE_DELAY_SECONDS, self._say_done)

    @property
    def queued_bytes(self) -> int:
        return self._wire.queued_bytes + (self._session.queued_bytes if self._session else 0)

    def check(self, now: float) -> None:
        """Ping a quiet client, and drop one that is gone or does not read."""
        wire, session = self._wire, self._session
        if session:
            self._liveness.note_input(now, wire.received_bytes + session.samples_in)
        try:
            if self._liveness.needs_ping(now, wire.sent_bytes, wire.unsent_bytes):
                wire.ping()
        except Refusal as refusal:
            self.drop(refusal)

    def restart(self) -> None:
        """Answer all that has been read, then close with 1012."""
        now = perf_counter()
        has_backlog = self._wire.queued_bytes or self._audio_seconds > now - self._opened_at + 1
        patience_seconds = BACKLOG_PATIENCE_SECONDS if has_backlog else LAST_PATIENCE_SECONDS
        self._liveness.hurry(patience_seconds, now)
        if self._session:
            self._is_restarting = True
            self._wire.hold_input()
            self._batcher.wake(self)

    def refuse(self, refusal: Refusal) -> None:
        cause = refusal.cause
        if self._session:
            self._service.metrics.errors.labels(cause.label).inc()
        self._close(json.dumps(refusal.body(cause.close_code)), cause.close_code, cause.label)

    def drop(self, refusal: Refusal) -> None:
        """Refuse, and free the socket and its buffers without waiting for the client."""
        if not self._session and self._wire.unsent_bytes:  # Its own line told of a good end.
            log.warning("dropped peer=%s unsent_bytes=%d", self._peer, self._wire.unsent_bytes)
        self.refuse(refusal)
        self._wire.abort()

    def _greet(self, handshake: Handshake) -> None:
        if not handshake.is_valid:
            self._wire.write(handshake.answer)
            self._wire.hang_up()
            return
        try:
            self._admit(handshake)
        except Exception as error:
            self._turn_away(handshake, _as_refusal(error))
        else:
            self._wire.write(handshake.answer)
            self._carry_on()

    def _turn_away(self, handshake: Handshake, refusal: Refusal) -> None:
        cause = refusal.cause
        self._service.metrics.refusals.labels(cause.label).inc()
        log.info("stream peer=%s refused=%s", self._peer, cause.label)
        if cause is Cause.NOT_FOUND or (cause.status == 503 and handshake.header(RETRY_HEADER)):
            body = json.dumps(refusal.body(cause.status))
            self._wire.write(handshake.rejection(cause.status, body))
            self._wire.hang_up()
        else:
            # A browser tells a page nothing of a failed upgrade.
            self._wire.write(handshake.answer)
            self.refuse(refusal)

    def _admit(self, handshake: Handshake) -> None:
        service, header = self._service, handshake.header
        if handshake.path != STREAM_PATH:
            raise Refusal(Cause.NOT_FOUND, f"streams are served at {STREAM_PATH}.")
        service.access.check_site(header("Host"), header("Origin") or None)
        service.access.check_token(header("Authorization"), header("Sec-WebSocket-Protocol"))
        options = parse_options(handshake.query)
        batcher = service.batcher_for(options.model)
        session = Session(replace(options, model=batcher.served.name), batcher.served.model)
        self._weight = service.admit(batcher, options.sample_rate)
        self._batcher, self._session = batcher, session
        self._liveness = Liveness(service.settings.idle_seconds, self._opened_at)

    def _read(self, frames: int) -> int:
        """Pass on messages until a step is full. After the goodbye they are thrown away."""
        session, wire, reads = self._session, self._wire, 0
        while reads < READS_PER_TURN and wire.has_input and (not session or session.wants(frames)):
            reads += 1
            if (piece := wire.read()) and session:
                opcode, data, ends_message = piece
                if opcode == BINARY:
                    session.receive_audio(data, ends_message)
                else:
                    session.receive_text(data, ends_message)
        if self._is_restarting and session and not wire.has_input:
            session.cut_short()
        return reads

    def _carry_on(self) -> None:
        """Send what is ready, and get back in line if there is more to do."""
        session = self._session
        if session and session.outbox:
            self._wire.send(session.outbox)
            session.outbox.clear()
        if self._wire.has_input or (session and session.has_work):
            self._batcher.wake(self)

    def _say_done(self) -> None:
        if self._session:
            self._close(self._session.done(), 1000, "done")

    def _close(self, last_message: str, code: int, outcome: str) -> None:
        self._leave(code, outcome)
        if not self._is_lost:
            self._wire.close(last_message, code, outcome)
            self._carry_on()

    def _leave(self, code: int, outcome: str) -> None:
        session, self._session = self._session, None
        if not session:
            return
        self._service.release(self._batcher, self._weight)
        options = session.options
        log.info(
            "stream peer=%s model=%r sample_rate=%d encoding=%s audio_seconds=%.2f "
            "open_seconds=%.2f code=%d outcome=%s",
            self._peer,
            options.model,
            options.sample_rate,
            options.encoding,
            self._audio_seconds,
            perf_counter() - self._opened_at,
            code,
            outcome,
        )


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    log.error("fault in a stream", exc_info=error)
    return Refusal(Cause.FAULT, "the server failed on this stream. Its log says why.")
