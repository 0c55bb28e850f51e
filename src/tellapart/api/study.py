"""Create, serve and analyse a user study: what ``tellapart study`` does."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path

from tellapart.api import called_with
from tellapart.api.score import judge_opener
from tellapart.core.errors import DependencyError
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

    Args:
        data: The images and their human captions: a dataset's folder or a caption file.
        results: One system or several, as for ``score``. The others are tested against the first.
        out: The file to write.
        protocols: Of retrieval, choice, rating and comparison; by default all that can run.
        sample: How many images to draw.
        participants: How many links to make.
        trials: For each participant in each protocol; at most ``sample``.
        seed: For the images, orders and sides. The links never follow from it.
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        split: Use only this split. Results that cover exactly one split need not name it.
        subset: Use the images that all systems have, where otherwise a gap is an error.
        images: The folder of the images, if it is not the dataset's.
        judge: An image-text model, whose listener rank is then correlated with people too.
        device: Where the judge runs.
        overwrite: Replace ``out`` if it exists, unless it is a study that holds answers.
        id_field, reference_field, result_field, encoding: As for ``score``.
    """
    protect(Path(out), overwrite, [data, results, similar, images, judge])
    options = called_with(StudyOptions, locals())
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
    if missing := [name for name in ("fastapi", "uvicorn") if find_spec(name) is None]:
        raise DependencyError(
            f"The study server needs {' and '.join(missing)}: pip install 'tellapart[study]'"
        )
    from tellapart.web.study.server import serve

    serve(Study(Path(study)), host, port, on_ready or (lambda _links: None))


def study_results(study: StrPath) -> StudyResults:
    """The paper's tables and tests for the answers so far. The server may be running."""
    return analyse(Study(Path(study)))
