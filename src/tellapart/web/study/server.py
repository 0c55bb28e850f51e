"""The participants' web pages. They get pictures and captions by place, never by name."""

from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from tellapart.core.errors import TellapartError, warn
from tellapart.web.server import new_app, read_body, respond, respond_json
from tellapart.web.study.design import Trial
from tellapart.web.study.store import Study

MOST_BODY_BYTES = 1024

_STATIC = Path(__file__).with_name("static")
_NUMBERS = TypeAdapter(list[int])


def make_app(study: Study) -> FastAPI:
    app = new_app(_STATIC)

    def participant_of(token: str) -> int:
        nonlocal study
        if study.was_made_anew():  # or its new links would show the old captions
            study = Study(study.path)
        if (participant := study.participant(token)) is None:
            raise HTTPException(404)
        return participant

    def reached_trial(token: str, position: int) -> Trial:
        """Later trials stay closed: they show targets alone, which would give answers away."""
        participant = participant_of(token)
        done, total = study.progress(participant)
        if not 1 <= position <= (total if token == study.preview else min(done + 1, total)):
            raise HTTPException(404)
        return study.trial(participant, position)

    def state(token: str, previewed: int = 0, kept_earlier: bool = False) -> Response:
        participant, is_preview = participant_of(token), token == study.preview
        done, total = study.progress(participant)
        done = previewed if is_preview else done
        content = {
            "done": done,
            "total": total,
            "trial": _blinded(study, study.trial(participant, done + 1)) if done < total else None,
            "coming": [] if done else study.protocols(participant),
            "is_preview": is_preview,
            "kept_earlier": kept_earlier,
        }
        return respond_json(content)

    @app.get("/p/{token}")
    def without_slash(token: str) -> Response:
        participant_of(token)
        return RedirectResponse(f"{token}/")

    @app.get("/p/{token}/")
    def page(token: str, request: Request) -> Response:
        participant_of(token)
        return _page(request, 200)

    @app.get("/p/{token}/next")
    def next_trial(token: str) -> Response:
        return state(token)

    @app.get("/p/{token}/trials/{position}/pictures/{place}")
    def picture(token: str, position: int, place: int) -> Response:
        images = reached_trial(token, position).images
        if place not in range(len(images)):
            raise HTTPException(404)
        return respond(study.picture(images[place]), "image/jpeg")

    @app.post("/p/{token}/trials/{position}")
    async def answer(token: str, position: int, request: Request) -> Response:
        trial = await run_in_threadpool(reached_trial, token, position)
        try:
            values = _NUMBERS.validate_json(await read_body(request, MOST_BODY_BYTES), strict=True)
        except ValidationError:
            values = []
        if not trial.accepts(values):
            raise HTTPException(422, "An answer is a JSON list with one number for each question.")
        is_taken = token == study.preview or await run_in_threadpool(study.record, trial, values)
        return await run_in_threadpool(state, token, position, not is_taken)

    @app.exception_handler(404)
    def not_found(request: Request, _error: HTTPException) -> Response:
        return _page(request, 404)  # which says what to do about a damaged link

    @app.exception_handler(TellapartError)
    def store_failed(_request: Request, error: TellapartError) -> Response:
        warn(str(error))
        return respond("The study's file cannot be used just now.", "text/plain", 503)

    return app


def _page(request: Request, status: int) -> Response:
    """Its addresses are relative, so that a proxy may put the study under any path."""
    root = "../" * (request.url.path.count("/") - 1)
    html = (_STATIC / "study.html").read_text("utf-8")
    return respond(html.replace("../../", root), "text/html", status)


def _blinded(study: Study, trial: Trial) -> dict[str, object]:
    return {
        "position": trial.position,
        "protocol": trial.protocol,
        "pictures": len(trial.images),
        "captions": [study.items[trial.target].captions[name] for name in trial.systems],
    }
