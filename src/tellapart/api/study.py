"""Create, serve and analyse a user study: what ``tellapart study`` does."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from tellapart.api.score import judge_opener
from tellapart.core import progress
from tellapart.core.storage import StrPath
from tellapart.data import Dataset, Reading
from tellapart.scoring.comparison import read_comparison
from tellapart.scoring.inputs import CaptionSource, Similar
from tellapart.scoring.scorer import ScoreOptions
from tellapart.web.study.analysis import analyse
from tellapart.web.study.creation import StudyOptions, create, protect
from tellapart.web.study.results import StudyResults
from tellapart.web.study.store import Study


def create_study(
    data: Dataset | CaptionSource,
    results: CaptionSource,
    out: StrPath,
    *,
    protocols: str | Iterable[str] | None = None,
    sample: int = 50,
    participants: int = 20,
    trials: int = 25,
    seed: int = 0,
    similar: Similar = None,
    split: str | None = None,
    subset: bool = False,
    images: StrPath | None = None,
    judge: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
    id_field: str | None = None,
    reference_field: str | None = None,
    result_field: str | None = None,
    encoding: str | None = None,
) -> list[str]:
    """Write a study to one SQLite file, and return each participant's path on its server.

    ``data`` has the images and their human captions. ``results`` are one system or several, and
    the others are tested against the first. ``sample`` images are drawn, and each participant gets
    ``trials`` of them in each of the ``protocols``. ``seed`` fixes that design, but not the links.
    A ``judge``'s listener rank is correlated with people too. ``overwrite`` never replaces a
    study that holds answers. The other options are as for ``score``.
    """
    protect(Path(out), overwrite, [data, results, similar, images, judge])
    options = StudyOptions(protocols, sample, participants, trials, seed, overwrite)
    scoring = ScoreOptions(
        similar=similar,
        split=split,
        subset=subset,
        judge=judge,
        images=images,
        reading=Reading(id_field, reference_field, result_field, encoding),
        open_judge=judge_opener(device),
    )
    return create(read_comparison(data, results, scoring), Path(out), options, scoring)


def serve_study(
    study: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    on_ready: Callable[[list[str]], None] | None = None,
) -> None:
    """Serve a study until interrupted. ``on_ready`` is given the participants' whole links."""
    from tellapart.web.server import serve
    from tellapart.web.study.server import make_app

    opened = Study(Path(study))

    def announce(origin: str) -> None:
        if on_ready:
            on_ready([origin + link for link in opened.links()])
        progress.note(f"To try it yourself, with no answer stored: {origin}/p/{opened.preview}/")

    serve(make_app(opened), host, port, announce)


def study_links(study: StrPath, url: str = "http://127.0.0.1:8000") -> list[dict[str, object]]:
    """The preview's link under ``url``, then each participant's, with number and progress."""
    opened, url = Study(Path(study)), url.rstrip("/")
    rows: list[dict[str, object]] = [{"link": f"{url}/p/{opened.preview}/", "number": "preview"}]
    for number, link in enumerate(opened.links(), 1):
        done, total = opened.progress(number)
        rows.append({"link": url + link, "number": number, "answered": done, "trials": total})
    return rows


def study_results(study: StrPath, exclude: Collection[int] = ()) -> StudyResults:
    """The paper's tables and tests so far, without the participants numbered in ``exclude``."""
    return analyse(Study(Path(study)), exclude)
