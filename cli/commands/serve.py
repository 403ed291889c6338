import gc
import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from nextwatch.bundles.bundle import read_manifest
from nextwatch.bundles.output import resolve_link
from nextwatch.cli.commands.options import BundlePath
from nextwatch.errors import InputError
from nextwatch.pipeline.library_logs import libraries_logging_to
from nextwatch.storage.files import to_path

TOKEN_VARIABLE = "NEXTWATCH_TOKEN"
_SECONDS_TO_FINISH = 3
"""What requests get after a signal to stop. Without a limit, a stalled client holds it up."""


def serve(
    bundle: BundlePath,
    host: Annotated[
        str, typer.Option(help=f"Any address but loopback needs a token in {TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free one.")] = 8000,
    poll: Annotated[
        float, typer.Option(min=0.05, metavar="SECONDS", help="How often to look for a new bundle.")
    ] = 2,
) -> None:
    """Serve a bundle over HTTP, and take up each newer one that is published at that path."""
    # Imported late, so that the other commands start without FastAPI.
    import uvicorn

    from nextwatch.serving.http.guard import is_loopback

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not token and not is_loopback(host):
        raise InputError(f"--host {host}: set {TOKEN_VARIABLE}, or anyone could read users' lists")
    read_manifest(resolve_link(to_path(bundle)))
    with _bound(host, port) as listener, _ended_by_sigterm():
        with libraries_logging_to(None):
            from nextwatch.serving.http.app import make_app
            from nextwatch.serving.http.live import LOGGER, LiveBundle

            gc.freeze()  # Or else each collection would hold up requests to visit TensorFlow.
            live = LiveBundle(to_path(bundle))
        logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING, force=True)
        LOGGER.setLevel(logging.INFO)
        listener.listen()
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        LOGGER.info("Serving %s at %s", live.recommender.manifest.version, address)
        settings = uvicorn.Config(
            make_app(live, token),
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        with live.watched(poll):
            uvicorn.Server(settings).run([listener])


@contextmanager
def _ended_by_sigterm() -> Iterator[None]:
    """Without waiting for a bundle to load. Uvicorn passes the signal on once it has stopped."""

    def end(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # The first process of a container outlives the default action.

    before = signal.signal(signal.SIGTERM, end)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _bound(host: str, port: int) -> socket.socket:
    """Before the bundle is loaded, so that a port in use shows at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio turns off Nagle's delay of 40 ms only where the protocol is named.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"--host {host} --port {port}: {error.strerror}") from None
    return listener
