"""Create, serve and analyse a user study: what ``tellapart study`` does."""

import io
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tellapart import progress
from tellapart.data import Dataset
from tellapart.data.images import load_image
from tellapart.errors import ConfigError, DataError, DependencyError, OutputError, name_some, warn
from tellapart.metrics.judging import Judging
from tellapart.storage import StrPath, refuse_to_overwrite
from tellapart.study.analysis import analyse
from tellapart.study.design import PAIRWISE, PROTOCOLS, Item, Plan, draw_trials, in_common_style
from tellapart.study.results import StudyResults
from tellapart.study.store import Study, write_study
from tellapart.workflows.comparison import Comparison, Similar, cider_between, read_comparison
from tellapart.workflows.score import Captions

LONGEST_SIDE = 900


def create_study(
    data: Dataset | Captions,
    results: Captions,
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
    """
    path = Path(out)
    _protect(path, overwrite)
    if sample < 1:
        raise ConfigError(f"--sample must be at least 1, not {sample}.")
    given = read_comparison(data, results, similar, split=split, subset=subset, images=images)
    chosen = _protocols(protocols, len(given.systems))
    plan = Plan(tuple(given.systems), chosen, participants, trials, seed)
    items, pictures = _draw_items(given, sample, seed)
    drawn = draw_trials(plan, items)

    scores = given.score("ciderbtw")
    signature = f"{scores.signature}|study-seed:{seed}"
    measures = {
        "ciderbtw": {
            name: {item.image: values[item.image] for item in items}
            for name, values in cider_between(scores).items()
        }
    }
    if "comparison" in chosen and judge is None:
        progress.note("Without --judge, the results will correlate only CIDErBtw with people.")
    elif "comparison" in chosen and judge is not None:
        judge_name, measures["listener_rank"] = _listener_ranks(judge, given.dataset, items, device)
        signature += f"|judge:{judge_name}"
    _protect(path, overwrite)  # answers may have come in meanwhile
    write_study(path, plan, items, drawn, pictures, measures, signature)
    progress.note(
        f"Wrote {path}: {len(items):,} images, and {len(drawn):,} trials ({', '.join(chosen)}) "
        f"for {participants:,} participants."
    )
    return Study(path).links()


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
    from tellapart.study.server import serve

    serve(Study(Path(study)), host, port, on_ready or (lambda _links: None))


def study_results(study: StrPath) -> StudyResults:
    """The paper's tables and tests for the answers so far. The server may be running."""
    return analyse(Study(Path(study)))


def _protect(path: Path, overwrite: bool) -> None:
    with suppress(DataError):  # then it is no study
        if Study(path).progress()[0]:
            raise OutputError(
                f"{path} holds people's answers, so even --overwrite leaves it. "
                "Choose another name, or delete it yourself."
            )
    refuse_to_overwrite(path, overwrite)


def _protocols(given: str | Iterable[str] | None, systems: int) -> tuple[str, ...]:
    if given is None:
        return tuple(name for name in PROTOCOLS if systems > 1 or name not in PAIRWISE)
    names = given if isinstance(given, str) else ",".join(given)
    return tuple(dict.fromkeys(names.lower().replace(",", " ").split()))


def _draw_items(given: Comparison, sample: int, seed: int) -> tuple[list[Item], dict[str, bytes]]:
    """A random sample of the images, each with its nearest look-alike that can be shown."""
    paths = {example.id: example.path for example in given.dataset.examples}
    pictures: dict[str, bytes | None] = {}

    def can_show(image: str) -> bool:
        if image not in pictures:
            pictures[image] = _picture(paths[image])
        return pictures[image] is not None

    ids = sorted(next(iter(given.systems.values())))
    random.Random(seed).shuffle(ids)
    items: list[Item] = []
    for image in filter(can_show, ids):
        captions = {name: in_common_style(own[image]) for name, own in given.systems.items()}
        for other in filter(can_show, given.similar.neighbours[image]):
            if pictures[other] != pictures[image]:  # nobody can tell a copy from its original
                items.append(Item(image, other, captions))
                break
        if len(items) == sample:
            break
    lost = [paths[image] or image for image, picture in pictures.items() if picture is None]
    if not items:
        raise DataError(
            f"A study shows images, and {given.dataset.source} has no two different look-alikes "
            f"that can be read{f' (tried {name_some(lost, 3)})' if lost else ''}. "
            "Give the images' folder with --images."
        )
    if lost:
        warn(f"The study leaves out images that are missing or damaged: {name_some(lost)}.")
    shown = {image for item in items for image in (item.image, item.look_alike)}
    return items, {image: jpeg for image, jpeg in pictures.items() if jpeg and image in shown}


def _picture(path: Path | None) -> bytes | None:
    """A fresh JPEG: the original's metadata could hold its name, its caption or a location."""
    if path is None:
        return None
    try:
        image = load_image(path)
    except DataError:
        return None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def _listener_ranks(
    name: str, dataset: Dataset, items: Sequence[Item], device: str
) -> tuple[str, dict[str, dict[str, float]]]:
    """Where each caption's own image ranks among all that were found. Ties count against it."""
    from tellapart.workflows.judge import open_judge  # imports torch

    found = replace(dataset, examples=tuple(e for e in dataset.examples if e.path))
    judging = Judging(open_judge(name, found, device), len(found), np.arange(len(found)))
    column = {image: place for place, image in enumerate(found.ids)}
    ranks: dict[str, dict[str, float]] = {system: {} for system in items[0].captions}
    for system, own in ranks.items():
        for rows, scores in judging.batches([item.captions[system] for item in items]):
            for row, of_caption in zip(rows, scores, strict=True):
                image = items[row].image
                own[image] = int((of_caption >= of_caption[column[image]]).sum())
    return judging.judge.name, ranks
