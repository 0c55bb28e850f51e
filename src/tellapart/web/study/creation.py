"""From systems' captions to a study's file."""

import io
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellapart.core import progress
from tellapart.core.errors import ConfigError, DataError, OutputError, name_some, warn
from tellapart.core.storage import check_outputs
from tellapart.data import Dataset
from tellapart.data.images import load_image
from tellapart.scoring.comparison import Comparison, cider_between
from tellapart.scoring.scorer import ScoreOptions, judging_by
from tellapart.web.study.design import PAIRWISE, PROTOCOLS, Item, Plan, draw_trials, in_common_style
from tellapart.web.study.store import Study, may_hold_answers, write_study

LONGEST_SIDE = 900


@dataclass(frozen=True)
class StudyOptions:
    """`tellapart.create_study` describes each."""

    protocols: str | Iterable[str] | None
    sample: int
    participants: int
    trials: int
    seed: int
    overwrite: bool

    def __post_init__(self) -> None:
        if self.sample < 1:
            raise ConfigError(f"--sample must be at least 1, not {self.sample}.")


def create(
    given: Comparison, path: Path, options: StudyOptions, scoring: ScoreOptions
) -> list[str]:
    """Write the study, and return each participant's path on its server."""
    protect(path, options.overwrite, [given.dataset])
    chosen = _protocols(options.protocols, len(given.systems))
    plan = Plan(tuple(given.systems), chosen, options.participants, options.trials, options.seed)
    items, pictures = _draw_items(given, options.sample, options.seed)
    drawn = draw_trials(plan, items)

    scores = given.score(ScoreOptions(metrics="ciderbtw"))
    signature = f"{scores.signature}|study-seed:{options.seed}"
    measures = {
        "ciderbtw": {
            name: {item.image: values[item.image] for item in items}
            for name, values in cider_between(scores).items()
        }
    }
    if "comparison" in chosen and scoring.judge is None:
        progress.note("Without --judge, the results will correlate only CIDErBtw with people.")
    elif "comparison" in chosen:
        judge_name, measures["listener_rank"] = _listener_ranks(scoring, given.dataset, items)
        signature += f"|judge:{judge_name}"
    protect(path, options.overwrite)  # answers may have come in meanwhile
    write_study(path, plan, items, drawn, pictures, measures, signature)
    progress.note(
        f"Wrote {path}: {len(items):,} images, and {len(drawn):,} trials ({', '.join(chosen)}) "
        f"for {options.participants:,} participants."
    )
    return Study(path).links()


def protect(path: Path, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    if may_hold_answers(path):
        raise OutputError(
            f"{path} holds people's answers, or is damaged and may hold some, so even --overwrite "
            "leaves it. Choose another name, or delete it yourself."
        )
    check_outputs({"study": path}, inputs, overwrite)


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
    scoring: ScoreOptions, dataset: Dataset, items: Sequence[Item]
) -> tuple[str, dict[str, dict[str, float]]]:
    """Where each caption's own image ranks among all that were found. Ties count against it."""
    found = replace(dataset, examples=tuple(e for e in dataset.examples if e.path))
    judging = judging_by(None, found, found.ids, replace(scoring, images=None))
    column = {image: place for place, image in enumerate(found.ids)}
    ranks: dict[str, dict[str, float]] = {system: {} for system in items[0].captions}
    for system, own in ranks.items():
        for rows, scores in judging.batches([item.captions[system] for item in items]):
            for row, of_caption in zip(rows, scores, strict=True):
                image = items[row].image
                own[image] = int((of_caption >= of_caption[column[image]]).sum())
    return judging.judge.name, ranks
