"""The participants' web server. It sends pictures and captions by place, never by name."""

import asyncio
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from tellapart.core.errors import ConfigError, TellapartError, warn
from tellapart.web.study.design import Trial
from tellapart.web.study.store import Study

MOST_BODY_BYTES = 1024
MOST_HEADER_BYTES = 16 * 1024
SECONDS_FOR_A_BODY = 20

_SCRIPTS = ("study.js", "answering.js", "screens.js")
_ASSETS = dict.fromkeys(_SCRIPTS, "text/javascript") | {"study.css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address is the participant's key
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def make_app(study: Study) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def participant_of(token: str) -> int:
        participant = study.participant(token)
        if participant is None:
            raise HTTPException(404, "This link is not part of the study. Check that it is whole.")
        return participant

    def reached_trial(token: str, position: int) -> Trial:
        """Later trials stay closed: they show targets alone, which would give answers away."""
        participant = participant_of(token)
        done, total = study.progress(participant)
        if not 1 <= position <= min(done + 1, total):
            raise HTTPException(404, "That question is not open.")
        return study.trial(participant, position)

    @app.get("/")
    def front_door() -> Response:
        return _respond(_static("lost.html"), "text/html")

    @app.get("/static/{name}")
    def asset(name: str) -> Response:
        if name not in _ASSETS:
            raise HTTPException(404)
        return _respond(_static(name), _ASSETS[name])

    @app.get("/p/{token}/")
    def page(token: str) -> Response:
        participant_of(token)
        return _respond(_static("study.html"), "text/html")

    @app.get("/p/{token}/next")
    def next_trial(token: str) -> Response:
        return _next_trial(study, participant_of(token))

    @app.get("/p/{token}/trials/{position}/pictures/{place}")
    def picture(token: str, position: int, place: int) -> Response:
        images = reached_trial(token, position).images
        if place not in range(len(images)):
            raise HTTPException(404)
        return _respond(study.picture(images[place]), "image/jpeg")

    @app.post("/p/{token}/trials/{position}")
    async def answer(token: str, position: int, request: Request) -> Response:
        trial = await run_in_threadpool(reached_trial, token, position)
        values = _whole_numbers(await _small_body(request))
        if values is None or not trial.accepts(values):
            raise HTTPException(422, "An answer is a JSON list with one number for each question.")
        is_stored = await run_in_threadpool(study.record, trial, values)
        return await run_in_threadpool(_next_trial, study, trial.participant, not is_stored)

    @app.exception_handler(404)
    async def not_found(request: Request, error: HTTPException) -> Response:
        """A person whose link was damaged gets a page, and a program gets JSON."""
        if "text/html" in request.headers.get("accept", ""):
            return Response(_static("lost.html"), 404, _HEADERS, "text/html")
        return await http_exception_handler(request, error)

    @app.exception_handler(TellapartError)
    def store_failed(_request: Request, error: TellapartError) -> Response:
        warn(str(error))
        return Response("The study's file cannot be used just now.", 503, _HEADERS, "text/plain")

    return app


def serve(study: Study, host: str, port: int, on_ready: Callable[[list[str]], None]) -> None:
    """Serve until interrupted. ``on_ready`` gets the links once connections are accepted."""
    is_ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ConfigError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another --port or --host."
        ) from error
    config = uvicorn.Config(
        make_app(study),
        http="h11",
        ws="none",
        lifespan="off",
        h11_max_incomplete_event_size=MOST_HEADER_BYTES,
        timeout_graceful_shutdown=5,
        log_config=None,
        access_log=False,  # it would hold the links
        server_header=False,
    )
    with listener, suppress(KeyboardInterrupt):
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        origin = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        on_ready([origin + link for link in study.links()])
        uvicorn.Server(config).run([listener])


def _next_trial(study: Study, participant: int, kept_earlier: bool = False) -> Response:
    done, total = study.progress(participant)
    state: dict[str, object] = {"done": done, "total": total, "trial": None}
    if done < total:
        trial = study.trial(participant, done + 1)
        state["trial"] = {
            "position": trial.position,
            "protocol": trial.protocol,
            "pictures": len(trial.images),
            "captions": [study.items[trial.target].captions[name] for name in trial.systems],
        }
    if not done:
        state["coming"] = study.protocols(participant)
    if kept_earlier:
        state["kept_earlier"] = True
    return _respond(json.dumps(state), "application/json")


async def _small_body(request: Request) -> bytes:
    """Count what arrives, since a request need not declare its length."""
    body = b""
    try:
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BODY_BYTES:
                    message = f"An answer is at most {MOST_BODY_BYTES} bytes."
                    raise HTTPException(413, message, {"Connection": "close"})
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, "The answer did not arrive whole.") from error
    return body


def _whole_numbers(body: bytes) -> list[int] | None:
    try:
        values = json.loads(body)
    except (ValueError, RecursionError):
        return None
    is_valid = isinstance(values, list) and all(type(value) is int for value in values)
    return values if is_valid else None


def _static(name: str) -> bytes:
    return (files("tellapart.web.study") / "static" / name).read_bytes()


def _respond(content: str | bytes, media_type: str) -> Response:
    return Response(content, headers=_HEADERS, media_type=media_type)
