"""Starts the server: settles its address and its token, then runs the workers."""

import logging
import secrets
import sys
from dataclasses import replace

from voxsieve.models.bundled import load
from voxsieve.server.access import is_loopback
from voxsieve.server.catalog import name_models
from voxsieve.server.listener import bind
from voxsieve.server.settings import Settings
from voxsieve.server.spool import remove_abandoned
from voxsieve.server.supervisor import supervise
from voxsieve.server.worker import run_worker, start_logging
from voxsieve.streaming.errors import InputError

log = logging.getLogger("voxsieve.server")


def serve(settings: Settings) -> int:
    """Serve until SIGTERM or Ctrl-C, and return the exit status."""
    if settings.workers > 1 and sys.platform != "linux":
        raise InputError("--workers needs Linux. Run one server a port, behind a balancer.")
    start_logging()
    remove_abandoned()
    # Not shared, so that it fails on a port where another server's workers listen.
    with bind(settings.host, settings.port) as listener:
        host, port = listener.getsockname()[:2]
        settings = with_token(replace(settings, host=host, port=port))
        log.info("warming up")
        if settings.workers == 1:
            run_worker(settings, listener, [0.0], 0)
            return 0
        for source in name_models(settings.model).values():
            load(source)  # A bad model is then reported once, and not by every worker.
        return supervise(settings)


def with_token(settings: Settings) -> Settings:
    """Make a token where other machines could otherwise use the server without one."""
    if settings.token or is_loopback(settings.host):
        return settings
    if settings.no_token:
        log.warning("--no-token: anyone who can reach %s can use this server", settings.host)
        return settings
    token = secrets.token_urlsafe(32)
    print(f"No token is set, so this run uses VOXSIEVE_TOKEN={token}", file=sys.stderr, flush=True)
    return replace(settings, token=token)
