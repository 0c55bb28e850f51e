"""The review's web pages. Only this computer reaches them, and only with the key."""

import io
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from tellapart.core.errors import TellapartError
from tellapart.data.images import load_image
from tellapart.data.reading import collector_paused
from tellapart.web.review.checking import Checking
from tellapart.web.review.editing import Review
from tellapart.web.review.record import Change, State
from tellapart.web.server import new_app, read_body, respond, respond_json

MOST_BODY_BYTES = 2**26  # a replacement in every caption of a large folder
LONGEST_SIDE = 1600

_STATIC = Path(__file__).with_name("static")
_CHANGES = TypeAdapter(list[tuple[int, str, str, State | None]])


def make_app(review: Review, checking: Checking, key: str, doubtful: float) -> FastAPI:
    """A caption with less confidence than ``doubtful`` is shown before the unchecked ones."""
    app = new_app(_STATIC)

    def image_of(number: int) -> str:
        if number not in range(len(review.images)):
            raise HTTPException(404)
        return review.images[number]

    @app.middleware("http")
    async def guard(request: Request, go_on: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site must not reach it through the owner's browser, under any name."""
        host, first = request.headers.get("host", ""), request.scope["path"][1:].partition("/")[0]
        is_local = host.partition(":")[0] in ("127.0.0.1", "localhost")
        is_own = request.headers.get("origin", f"http://{host}") == f"http://{host}"
        has_key = first == "static" or secrets.compare_digest(first.encode(), key.encode())
        if is_local and is_own and has_key:
            return await go_on(request)
        return respond("Open the link that `tellapart review` printed last.", "text/plain", 403)

    @app.get(f"/{key}/")
    def page() -> Response:
        if checking.ident:  # a reload
            review.read_again()
        return respond((_STATIC / "review.html").read_bytes(), "text/html")

    @app.get(f"/{key}/items")
    @collector_paused()
    def items(since: int = -1, shown: int | None = None, text: str = "") -> Response:
        """All items, or those that have changed. The page also says which caption to check."""
        checking.on_screen = None if shown is None else (image_of(shown), text)
        if since >= 0 and not checking.ident:  # only now, or loading would delay the first screen
            checking.start()
        count = len(review.changed)
        images = review.images if since < 0 else set(review.changed[since:count])
        content = {
            "items": [review.item(image) for image in images],
            "since": count,
            "place": f"{review.folder.name}: {review.place.name}",
            "doubtful": doubtful,
            "models": checking.status,
            "failure": checking.failure,
            "cannot_check": shown is not None and image_of(shown) in checking.failed,
        }
        return respond_json(content)

    @app.post(f"/{key}/changes")
    async def save(request: Request) -> Response:
        try:
            rows = _CHANGES.validate_json(await read_body(request, MOST_BODY_BYTES))
        except ValidationError:
            return respond("That is not a list of changes in Unicode.", "text/plain", 422)
        changes = [Change(image_of(at), old, text, state) for at, old, text, state in rows]
        is_saved = await run_in_threadpool(review.save, changes)
        count, saved = len(review.changed), [review.item(change.image) for change in changes]
        return respond_json({"saved": is_saved, "since": count, "items": saved})

    @app.get(f"/{key}/pictures/{{number}}")
    def picture(number: int) -> Response:
        """A browser scales a JPEG faster. Other kinds are shown as the models see them."""
        path = review.place.paths[image_of(number)]
        with suppress(OSError), path.open("rb") as file:
            if file.peek().startswith(b"\xff\xd8\xff"):
                return respond(file.read(), "image/jpeg")
        image, encoded = load_image(path), io.BytesIO()
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        image.save(encoded, "JPEG", quality=90)
        return respond(encoded.getvalue(), "image/jpeg")

    @app.exception_handler(TellapartError)
    def failed(_request: Request, error: TellapartError) -> Response:
        return respond(str(error).encode(errors="backslashreplace"), "text/plain", 503)

    return app
