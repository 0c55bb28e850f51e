"""Which name means which picture: the one rule, for tables, results and datasets."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from tellapart.core.errors import DataError, name_some
from tellapart.data.dataset import Dataset
from tellapart.data.names import (
    coco_id,
    folded,
    is_image_name,
    is_plain_folder,
    is_url,
    number_in,
    path_in,
    split_named,
    stem,
)

_BARE_NUMBER = re.compile(r"[0-9]+(\.0+)?")

Trail = tuple[str, ...]  # a file's name, and then its folders, the nearest first


class Picture(NamedTuple):
    id: str
    trail: Trail
    depth: int  # how much of the trail is its own; the rest is where the pictures are kept

    @classmethod
    def on_disk(cls, image: str, name: str, path: str) -> "Picture":
        """``name`` is its path from the folder that was given."""
        own = folded(name).split("/")
        plain = sum(1 for _ in takewhile(is_plain_folder, own[:-1]))
        return cls(image, _trail(path), len(own) - plain)


class _Fit(NamedTuple):
    pictures: list[Picture]
    agreeing: int  # how much of the name's trail agrees with theirs
    prefix: Trail  # and the rest of it


def match_ids(names: Iterable[str], dataset: Dataset) -> dict[str, str]:
    """Map each name to the id of the image that it means; names that mean none are left out."""
    names, ids = list(dict.fromkeys(names)), set(dataset.ids)
    if ids.issuperset(names):
        return {name: name for name in names}
    files = {example.id: example.file_name or example.id for example in dataset.examples}
    trails = {image: _trail(file) for image, file in files.items()}
    shared = _shared_depth(trails.values())
    pictures = [
        Picture.on_disk(e.id, files[e.id], str(e.path.absolute()))
        if e.path and e.id == e.file_name and not e.packed
        else Picture(e.id, trails[e.id], len(trails[e.id]) - shared)
        for e in dataset.examples
    ]
    by_file = candidates(names, pictures)
    numbered = {number_in(i): i for i in ids if _BARE_NUMBER.fullmatch(i)}
    by_id = {name: [name] for name in names if name in ids}
    for name in (name for name in names if name not in ids and not is_image_name(name)):
        if (number := number_in(name)) in numbered:
            by_id[name] = [numbered[number]]
    # 7 could be image 7 or 7.jpg, which need not be the same, so all numbers are read one way.
    numbers = set(filter(_BARE_NUMBER.fullmatch, names))
    for_numbers = max(by_id, by_file, key=lambda way: len(numbers & way.keys()))
    found = {n: (for_numbers if n in numbers else by_id if n in by_id else by_file) for n in names}
    return {name: only(name, way[name]) for name, way in found.items() if name in way}


def only(name: str, images: Sequence[str]) -> str:
    if len(images) > 1:
        raise DataError(
            f"{name_some([name])} could mean several pictures: {name_some(images)}. Write the name "
            "with its folder and its extension."
        )
    return images[0]


def candidates(names: Iterable[str], pictures: Iterable[Picture]) -> dict[str, list[str]]:
    """The ids of the pictures that each name could mean. ``names`` are all of one file's."""
    trails = {name: _trail(name) for name in names}
    index = _Index(pictures, {trail[0] for trail in trails.values()})
    shared = _shared_depth(trails.values())
    fits = {name: index.fit(trail, shared, is_url(name)) for name, trail in trails.items()}
    fits = {name: fit for name, fit in fits.items() if fit.pictures}
    # A name that agrees on a folder shows how long the file's prefix is. A longer one is another's.
    if lengths := [len(fit.prefix) for fit in fits.values() if fit.agreeing > 1]:
        length = min(lengths)
        fits = {name: fit for name, fit in fits.items() if len(fit.prefix) <= length}
    # 2021/a.jpg and 2023/a.jpg cannot both be a.jpg, and nothing says which is.
    prefixes = defaultdict(set)
    for fit in (fit for fit in fits.values() if fit.prefix):
        prefixes[fit.pictures[0].id].add(fit.prefix)
    return {
        name: [picture.id for picture in fit.pictures]
        for name, fit in fits.items()
        if not fit.prefix or len(prefixes[fit.pictures[0].id]) == 1
    }


class _Index:
    """Pictures by file name and then by folder, so that 20,000 ``front.jpg`` take linear time."""

    def __init__(self, pictures: Iterable[Picture], named: set[str]) -> None:
        self.groups: dict[Trail, list[Picture]] = defaultdict(list)
        self.divided: dict[Trail, Mapping[str, list[Picture]]] = {}
        for picture in pictures:
            file, *loose = _keys(picture.trail[0])
            # A file that is named exactly is not also another name with a changed extension.
            is_taken = file in named and is_image_name(file)
            for key in {file, *loose[is_taken:]}:
                self.groups[key,].append(picture)

    def fit(self, trail: Trail, shared: int, is_url: bool) -> _Fit:
        key = next((key for key in _keys(trail[0]) if (key,) in self.groups), None)
        if key is None:
            return _Fit([], 0, ())
        reached: Trail = (key,)
        for folder in trail[1:]:
            if folder not in self._by_folder(reached):
                break
            reached = (*reached, folder)
        group, agreeing, prefix = self.groups[reached], len(reached), trail[len(reached) :]
        if key.startswith("/") and is_image_name(trail[0]) and not coco_id(trail[0]):
            # 07.jpg is not 7.jpg, though it may be the image with the id 7.
            group = [picture for picture in group if not is_image_name(picture.trail[0])]
        if not prefix or coco_id(trail[0]):  # each of COCO's releases has folders of its own
            whole = [p for p in group if p.depth <= agreeing] if agreeing > 1 else []
            return _Fit(whole or group, agreeing if not prefix else 1, ())
        if is_url and agreeing == 1 and is_plain_folder(prefix[0]) and len(prefix) <= shared + 1:
            return _Fit(group, agreeing, prefix)  # a shop keeps all its pictures in one place
        # Where the two part, the picture must have no folder of its own left.
        is_prefix = len(prefix) <= shared or is_plain_folder(prefix[0])
        is_prefix |= is_url and prefix[0].isdigit()  # the month of an upload
        ending = [
            picture
            for picture in self._by_folder(reached).get("/", ())
            if _may_differ(prefix[0], "".join(picture.trail[agreeing : agreeing + 1]), is_prefix)
        ]
        return _Fit(ending, agreeing, prefix)

    def _by_folder(self, reached: Trail) -> Mapping[str, list[Picture]]:
        """A group's pictures by their next folder; under "/", those whose own folders end here."""
        if reached not in self.divided:
            parts, depth = defaultdict(list), len(reached)
            for picture in self.groups[reached]:
                for folder in (*picture.trail[depth : depth + 1], *"/" * (picture.depth <= depth)):
                    parts[folder].append(picture)
            self.groups |= {(*reached, folder): part for folder, part in parts.items()}
            self.divided[reached] = parts
        return self.divided[reached]


def _may_differ(named: str, actual: str, is_prefix: bool) -> bool:
    """train/ is never test/, nor 2021/ 2023/, even where a whole file shares it."""
    splits = {split_named(named), split_named(actual)}
    if (len(splits) == 2 and None not in splits) or (named.isdigit() and actual.isdigit()):
        return False
    return is_prefix or is_plain_folder(actual)


def _trail(name: str) -> Trail:
    parts = folded(path_in(name)).split("/")
    return (parts[-1], *(part for part in reversed(parts[:-1]) if part not in ("", ".", "..")))


def _shared_depth(trails: Iterable[Trail]) -> int:
    levels = zip(*(trail[:0:-1] for trail in trails), strict=False)
    return sum(1 for _ in takewhile(lambda folders: len(set(folders)) == 1, levels))


def _keys(file: str) -> list[str]:
    number = number_in(file)
    return [file, stem(file), *([f"/{number}"] if number else [])]
