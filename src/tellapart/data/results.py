"""A system's captions, one an image: read them, pair them with references, write them."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tellapart.data.dataset import Dataset
from tellapart.data.files import existing_path
from tellapart.data.folders import entries_in_folder
from tellapart.data.layouts.recognise import entries_in_file, entries_in_object
from tellapart.data.matching import match_ids
from tellapart.errors import DataError, name_some, warn
from tellapart.storage import StrPath, write_text

# Up to 15 digits, which every JSON reader holds exactly.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def as_results(results: StrPath | Mapping[Any, Any] | Sequence[Any]) -> dict[str, str]:
    """Read one caption an image, from any layout that references can have."""
    if isinstance(results, str | os.PathLike):
        path = existing_path(results)
        source = str(path)
        entries = entries_in_folder(path)[0] if path.is_dir() else entries_in_file(path)
    else:
        source = "candidates"
        entries = entries_in_object(results, source)
    rows = (entry.as_result or (entry.id, entry.captions) for entry in entries)
    pairs = [(image_id, caption) for image_id, given in rows for caption in given]
    if not pairs:
        raise DataError(f"{source} has no captions in it.")
    captions = {image_id: caption for image_id, caption in pairs if caption is not None}
    if len(captions) == len(pairs):
        return captions
    problems = []
    if repeated := [i for i, count in Counter(i for i, _ in pairs).items() if count > 1]:
        swapped = " Check that references come first." if len(repeated) > len(captions) / 2 else ""
        problems.append(
            f"more than one caption is given for {_images(repeated)}. "
            f"Results have one caption an image.{swapped}"
        )
    if null := [image_id for image_id, caption in pairs if caption is None]:
        problems.append(
            f"the caption is null for {_images(null)}. Give a caption, or leave the image out "
            "and pass --subset."
        )
    raise DataError(f"{source}: {' Also, '.join(problems)}")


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
    problems = []
    if missing and not subset:
        problems.append(f"no caption for {_images(missing)}")
    if extra:
        problems.append(f"captions for {_images(extra)} that the references lack")
    if problems and not subset:
        raise DataError(
            f"{name} has {', and '.join(problems)}. {_split_advice(captions, dataset)}"
            f"Pass --subset to score the {len(captions):,} that it shares with {dataset.source}."
        )
    if problems:
        warn(f"{name} has {problems[0]}. They are not scored.")
    return {image_id: captions[image_id] for image_id in dataset.ids if image_id in captions}


def _images(ids: Sequence[str]) -> str:
    return f"image {ids[0]}" if len(ids) == 1 else f"{len(ids):,} images ({name_some(ids)})"


def _split_advice(captions: Mapping[str, str], dataset: Dataset) -> str:
    splits = {example.split for example in dataset.examples if example.id in captions}
    if len(dataset.split_names) > 1 and len(splits) == 1 and None not in splits:
        return f"Its images are all in one split, so you may want --split {splits.pop()}. "
    return ""


def write_results(path: StrPath, captions: Mapping[str, str]) -> None:
    """Write a COCO results file. COCO's own tools need its ids as integers."""
    rows = [
        {"image_id": int(image_id) if _INTEGER.fullmatch(image_id) else image_id, "caption": text}
        for image_id, text in captions.items()
    ]
    # In ASCII, because pycocotools reads it in the locale's encoding.
    write_text(Path(path), json.dumps(rows, indent=1) + "\n")
