"""Checks the upstream once, and then runs the workers until a signal has drained them."""

import asyncio
import logging.config
import os
import signal
import socket
from contextlib import closing, nullcontext
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address, ip_address
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from yarl import URL

from toolgraft._errors import UsageError
from toolgraft.adapter import settings
from toolgraft_tools.proxy.discovery import Discovery
from toolgraft_tools.proxy.errors import Failure, Refusal
from toolgraft_tools.proxy.metrics import SHARED_FOLDER
from toolgraft_tools.proxy.options import Options
from toolgraft_tools.proxy.upstream import ClientCaller, Upstream

IDLE_SECONDS = 75
"""Above the 60 seconds for which most load balancers keep an idle connection."""
_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s toolgraft proxy: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"toolgraft": {"level": "INFO"}},
}
logger = logging.getLogger("toolgraft")


def serve(options: Options, host: str, port: int, workers: int, drain_seconds: int) -> None:
    _check_settings()
    _check_address(host, port)
    _check_loop(options.upstream, host, port)
    logging.config.dictConfig(_LOGGING)
    with (
        TemporaryDirectory(prefix="toolgraft-metrics-") if workers > 1 else nullcontext() as folder
    ):
        os.environ.pop(SHARED_FOLDER, None)  # an engine's own must not get our counters
        if folder:
            os.environ[SHARED_FOLDER] = folder
        replace(options, announced=asyncio.run(_first_look(options))).export()
        logger.info("listening on http://%s:%d", f"[{host}]" if ":" in host else host, port)
        # uvicorn raises the signal again after it has drained, which is no failure.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        uvicorn.run(
            "toolgraft_tools.proxy.app:App",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config=_LOGGING,
            access_log=False,  # a query string may hold a key
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=drain_seconds,
        )


def _check_settings() -> None:
    try:
        is_shadow = settings().shadow
    except SystemExit as refusal:  # that is how an engine is stopped
        raise UsageError(str(refusal).removeprefix("toolgraft: ")) from None
    if is_shadow:
        raise UsageError("TOOLGRAFT_SHADOW is for a server with stock parsers; unset it.")


def _check_address(host: str, port: int) -> None:
    """uvicorn would only log the error, after the upstream has been looked at."""
    if not host.strip():  # as from an unset shell variable; it would mean every address
        raise UsageError("--host is empty; give an address, such as 127.0.0.1 or 0.0.0.0.")
    with closing(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((host, port))
        except OSError as error:
            raise UsageError(
                f"The proxy cannot listen on {host} port {port} ({error.strerror}); "
                "give another --host or --port."
            ) from None


def _check_loop(upstream: str, host: str, port: int) -> None:
    """A proxy in front of itself would relay its first request until it ran out of sockets."""
    url = URL(upstream)
    if url.port != port:
        return
    ours, theirs = _addresses(host), _addresses(url.host or "")
    is_local = any(each.is_loopback or each.is_unspecified for each in theirs)
    if ours & theirs or (is_local and any(each.is_unspecified for each in ours)):
        raise UsageError(
            f"--upstream is the proxy's own address, as it listens on port {port}; "
            "give the engine's address, or another --port."
        )


def _addresses(host: str) -> set[IPv4Address | IPv6Address]:
    try:
        return {ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):  # an engine's container may not exist yet
        return set()


async def _first_look(options: Options) -> str:
    """Returns the line that was logged. A sidecar starts long before its engine, and must wait."""
    upstream, discovery = Upstream(options.upstream, options.timeout), Discovery(options)
    try:
        await discovery.served(ClientCaller(upstream, []))
    except (Failure, Refusal) as error:
        if error.status in (401, 403):
            line = "needs credentials, so the first request that has them will identify it"
        elif error.status == 404:
            raise UsageError(
                f"{options.upstream} answers with {error}; give an engine's address as --upstream."
            ) from None
        else:
            line = "does not answer yet, and will be identified when it does"
        discovery.announce(f"{options.upstream} {line}", error.status not in (401, 403))
    finally:
        await upstream.close()
    return discovery.announced
