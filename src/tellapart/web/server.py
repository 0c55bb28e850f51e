"""The web server that the study and the review share."""

import asyncio
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from tellapart.core.errors import ConfigError, cause_of

MOST_HEADER_BYTES = 16 * 1024
SECONDS_FOR_A_BODY = 20

_TYPES = {".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address holds a key
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_app(static: Path) -> FastAPI:
    """An app that serves the shared scripts and style sheets, and those in ``static``."""
    # Starlette's redirects are absolute, so they would lose a proxy's prefix.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    files = [*Path(__file__).with_name("static").iterdir(), *static.iterdir()]
    assets = {file.name: file for file in files if file.suffix in _TYPES}

    @app.get("/static/{name}")
    def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        return respond(assets[name].read_bytes(), _TYPES[assets[name].suffix])

    return app


def serve(app: FastAPI, host: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. ``on_ready`` gets the origin once connections are accepted."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError, TypeError) as error:
        raise ConfigError(
            f"Cannot listen on {host}, port {port}: {cause_of(error)}. Choose another --port."
        ) from error
    config = uvicorn.Config(
        app,
        http="h11",
        ws="none",
        lifespan="off",
        h11_max_incomplete_event_size=MOST_HEADER_BYTES,
        timeout_graceful_shutdown=5,
        log_config=None,
        access_log=False,  # it would hold the keys
        server_header=False,
    )
    with listener, suppress(KeyboardInterrupt):
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        on_ready(f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


async def read_body(request: Request, most_bytes: int) -> bytes:
    """Count what arrives, since a request need not declare its length."""
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    message = f"A request is at most {most_bytes:,} bytes."
                    raise HTTPException(413, message, {"Connection": "close"})
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, "The request did not arrive whole.") from error
    return bytes(body)


def respond(content: str | bytes, media_type: str, status: int = 200) -> Response:
    return Response(content, status, _HEADERS, media_type)


def respond_json(content: object, status: int = 200) -> Response:
    return respond(json.dumps(content), "application/json", status)
