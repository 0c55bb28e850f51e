"""Sorts out what ``score`` was given: one system or several, their images, the similar sets."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.data import (
    DATASET_SUFFIXES,
    Dataset,
    Example,
    Reading,
    align_results,
    as_results,
    match_ids,
)
from tellapart.data.reading import collector_paused
from tellapart.scoring.sources import Seeds, systems_in
from tellapart.similar import SimilarSets

Systems = Mapping[str, Mapping[str, str]]
SeededSystems = dict[str, list[Mapping[str, str]]]  # each system's captions from each seed

_UNNAMED = "candidates"
_CAPTION_KEY = re.compile(r"(annotation|caption|description|prediction|sentence|text)s?", re.I)
CaptionSource = StrPath | Mapping[Any, Any] | Sequence[Any]
Similar = SimilarSets | StrPath | Mapping[Any, Any] | None


class Results(NamedTuple):
    captions: Mapping[str, str]
    path: Path | None


def read_results(
    candidates: object, dataset: Dataset | None, reading: Reading | None
) -> dict[str, list[Results]]:
    """Each system's captions from each seed, under the ids that it gave."""

    def read(name: str, source: CaptionSource) -> Results:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        try:
            return Results(as_results(source, reading, references=dataset), path)
        except DataError as error:
            if path or name == _UNNAMED:
                raise
            raise DataError(f"{name}: {str(error).removeprefix(_UNNAMED).lstrip(':, ')}") from None

    named = _named_sources(candidates, dataset or Dataset((), _UNNAMED))
    if not named:
        raise DataError("The run has no captions yet. Let it finish.")
    return {name: [read(name, source) for source in seeds] for name, seeds in named.items()}


def paired(
    results: Mapping[str, list[Results]], dataset: Dataset, *, subset: bool, any_split: bool
) -> tuple[Dataset, SeededSystems]:
    """Each system's captions for the same images, in the references' order."""
    try:
        return dataset, _aligned(results, dataset, subset=subset)
    except DataError:
        for part in map(dataset.split, reversed(dataset.split_names) if any_split else ()):
            with suppress(DataError):
                return part, _aligned(results, part, subset=False)
        raise


def _aligned(
    results: Mapping[str, list[Results]], dataset: Dataset, *, subset: bool
) -> SeededSystems:
    systems: SeededSystems = {
        name: [align_results(c, dataset, name=str(path or name), subset=subset) for c, path in own]
        for name, own in results.items()
    }
    first, *others = chain(*systems.values())
    shared = set(first).intersection(*others)
    if all(len(captions) == len(shared) for captions in (first, *others)):
        return systems
    counts = ", ".join(f"{name} has {min(map(len, own)):,}" for name, own in systems.items())
    if not shared:
        raise DataError(f"The systems have no image in common ({counts}). Score them one by one.")
    warn(f"All systems are scored on the {len(shared):,} images that they share ({counts}).")
    ids = [image for image in first if image in shared]
    return {name: [{i: one[i] for i in ids} for one in own] for name, own in systems.items()}


def images_captioned(results: Mapping[str, list[Results]]) -> Dataset:
    """The first system's images, which stand in for references where there are none."""
    name, ((captions, path), *_) = next(iter(results.items()))
    folder = path and path.expanduser().absolute()
    if folder and not folder.is_dir():
        folder = folder.parent
    return Dataset(tuple(Example(image, ()) for image in captions), str(path or name), folder)


def _named_sources(candidates: object, dataset: Dataset) -> dict[str, Seeds]:
    if isinstance(candidates, str | os.PathLike):
        return systems_in([candidates])
    if isinstance(candidates, list | tuple) and candidates and all(map(_is_path, candidates)):
        return systems_in(candidates)
    if isinstance(candidates, Mapping) and candidates and _names_systems(candidates, dataset):
        return {str(n): s if isinstance(s, Seeds) else Seeds([s]) for n, s in candidates.items()}
    return {_UNNAMED: Seeds([candidates])}


def _is_path(value: object) -> bool:
    """Text is a caption unless it is clearly a file's name."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    has_ending = value.lower().endswith(DATASET_SUFFIXES)
    if has_ending and " " not in value:
        return True
    return (has_ending or os.sep in value.strip(os.sep)) and os.path.exists(value)  # noqa: PTH110 (Path's raises on a long caption)


def _names_systems(candidates: Mapping[Any, Any], dataset: Dataset) -> bool:
    """Tell ``{name: results}`` from ``{id: caption}``, ``{id: [caption]}`` and named columns."""
    values = candidates.values()
    if any(isinstance(value, Seeds) for value in values):
        return True
    if any(value is None or (isinstance(value, str) and not _is_path(value)) for value in values):
        return False
    if any(isinstance(value, Mapping) and _holds_a_caption(value) for value in values):
        return False
    if all(isinstance(value, Mapping | os.PathLike) for value in values):
        return "image_id" not in candidates
    if _caption_keys(candidates):
        return False
    if len(dataset) > 1 and all(isinstance(v, list | tuple) and len(v) <= 1 for v in values):
        return False
    return not match_ids(map(str, candidates), dataset)


def _holds_a_caption(value: Mapping[Any, Any]) -> bool:
    return any(isinstance(value[key], str | None) for key in _caption_keys(value))


def _caption_keys(value: Mapping[Any, Any]) -> list[Any]:
    return [key for key in value if _CAPTION_KEY.fullmatch(str(key))]


@collector_paused()
def read_sets(
    similar: SimilarSets | StrPath | Mapping[Any, Any], dataset: Dataset, ids: Sequence[str]
) -> SimilarSets:
    """The sets of the images ``ids``, under the references' own ids."""
    source = "similar"
    if isinstance(similar, str | os.PathLike):
        source, similar = str(similar), SimilarSets.load(similar)
    elif not isinstance(similar, SimilarSets):
        similar = SimilarSets.from_mapping(similar, source=source)
    given = similar.neighbours
    id_of = match_ids(dict.fromkeys(chain(given, *given.values())), dataset)
    sets = {id_of[name]: others for name, others in given.items() if name in id_of}
    mend = "Give sets that were made for these references, as `tellapart similar` makes them."
    if missing := [image for image in ids if image not in sets]:
        raise DataError(f"{source} has no set for these images: {name_some(missing)}. {mend}")
    if unknown := {other: None for i in ids for other in sets[i] if other not in id_of}:
        raise DataError(
            f"{source} names similar images that have no captions in {dataset.source}: "
            f"{name_some(unknown)}. {mend}"
        )
    return SimilarSets({i: [id_of[other] for other in sets[i]] for i in ids}, similar.method)
