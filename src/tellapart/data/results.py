"""A system's captions: pair them with a dataset's images, by id or file name, and write them."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath, write_text
from tellapart.data.dataset import Dataset
from tellapart.data.matching import match_ids

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")  # up to 15 digits, which every JSON reader holds


def align_results(
    results: Mapping[str, str], dataset: Dataset, *, name: str, subset: bool = False
) -> dict[str, str]:
    """Key the results by the dataset's ids, in the dataset's order.

    With ``subset``, only the images that are in both are kept; otherwise they must be the same.
    """
    ids = match_ids(results, dataset)
    if not ids:
        raise DataError(
            f"{name} and {dataset.source} have no image in common: the first has "
            f"{name_some(results, 3)}, and the second {name_some(dataset.ids, 3)}. "
            "Check that they are of the same dataset and split."
        )
    captions = {image_id: results[given] for given, image_id in ids.items()}
    if len(captions) < len(ids):
        counts = Counter(ids.values())
        twice = [given for given, image_id in ids.items() if counts[image_id] > 1]
        raise DataError(f"{name} names an image twice, in {name_some(twice)}. Keep one of each.")
    missing = [image_id for image_id in dataset.ids if image_id not in captions]
    extra = [given for given in results if given not in ids]
    problems = [f"no caption for {counted(missing)}"] if missing and not subset else []
    problems += [f"captions for {counted(extra)} that the references lack"] if extra else []
    if problems and not subset:
        split, *others = {example.split for example in dataset.examples if example.id in captions}
        advice = f"Its images are all in one split, so you may want --split {split}. "
        raise DataError(
            f"{name} has {', and '.join(problems)}. "
            f"{advice if split and not others and len(dataset.split_names) > 1 else ''}"
            f"Pass --subset to score the {len(captions):,} that it shares with {dataset.source}."
        )
    if problems:
        warn(f"{name} has {problems[0]}. They are not scored.")
    return {image_id: captions[image_id] for image_id in dataset.ids if image_id in captions}


def counted(ids: Sequence[str]) -> str:
    return f"image {ids[0]}" if len(ids) == 1 else f"{len(ids):,} images ({name_some(ids)})"


def write_results(path: StrPath, captions: Mapping[str, str]) -> None:
    """Write a COCO results file. COCO's own tools need its ids as integers."""
    ids = [int(image) if _INTEGER.fullmatch(image) else image for image in captions]
    rows = [{"image_id": i, "caption": c} for i, c in zip(ids, captions.values(), strict=True)]
    # In ASCII, because pycocotools reads it in the locale's encoding.
    write_text(Path(path), json.dumps(rows, indent=1) + "\n")
