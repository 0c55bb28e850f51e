"""Which imported features are whose: all by id, or all by file name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tellapart.core.errors import DataError, name_some, warn
from tellapart.data import Example
from tellapart.data.names import coco_id, folded, split_mentioned, split_named


class Entry(NamedTuple):
    """One image's features: an .npz file, or a line of a TSV file."""

    file: str  # within the folder of features
    name: str
    checksum: int | None  # of a line, since the released files repeat some

    @property
    def folders(self) -> list[str]:
        """The nearest first. A TSV file of one split stands for that split's folder."""
        *folders, file = folded(self.file).split("/")
        split = None if self.checksum is None else split_mentioned(file)
        return [*filter(None, [split]), *reversed(folders)]


class Entries:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._named: dict[str, list[Entry]] = defaultdict(list)
        self._folders: set[str] = set()
        for entry in entries:
            self._named[entry.name].append(entry)
            self._folders.update(entry.folders)

    def match(
        self, examples: Sequence[Example], source: Path, preferred: str | None
    ) -> tuple[str, dict[str, Entry]]:
        """The one way that serves every image which any entry could mean, and its pairs."""
        meant = [example for example in examples if self._candidates(example)]
        missing = name_some(example.id for example in examples if not self._candidates(example))
        if not meant:
            raise DataError(f"{source} has features for none of the images ({missing}).")
        ways = {way: self._paired(meant, way) for way in ("id", "name")}
        whole = [way for way, pairs in ways.items() if len(pairs) == len(meant)]
        if not whole:
            lacking = (
                f"by {way}, not {name_some(_label(e) for e in meant if e.id not in pairs)}"
                for way, pairs in ways.items()
            )
            raise DataError(
                f"{source} matches these images neither all by id nor all by file name: "
                f"{'; '.join(lacking)}. Give each image features of its own, all named one way."
            )
        way = preferred if preferred in whole else whole[0]
        if way != preferred and len(whole) == 2 and ways["id"] != ways["name"]:
            torn = (_label(e) for e in meant if ways["id"][e.id] != ways["name"][e.id])
            raise DataError(
                f"{source} has one set of features by id and another by file name for "
                f"{name_some(torn)}. Name the features after the whole file, as in 1.jpg.npz, or "
                "give captions with only the ids or only the file names."
            )
        if missing:
            warn(f"{source} has no features for {missing}. Those images are skipped.")
        return way, ways[way]

    def key(self, example: Example, entry: Entry) -> str:
        """Old stores hold, under the short key, whichever entry had the image's stem or its id.

        So that key is kept only where one entry alone has either. Runs are tied to their keys.
        """
        short = (PurePosixPath(example.file_name or example.id).stem, example.id)
        rivals = [other for name in set(short) for other in self._named.get(name, [])]
        is_sure = entry in rivals and len(set(map(_content, rivals))) == 1
        return ascii(short if is_sure else (*short, *entry))

    def _candidates(self, example: Example, way: str | None = None) -> list[Entry]:
        file = PurePosixPath(example.file_name or example.id)
        names = {"id": [example.id], "name": [file.stem, file.name]}
        own = names[way] if way else names["id"] + names["name"]
        return [entry for name in dict.fromkeys(own) for entry in self._named.get(name, [])]

    def _paired(self, examples: Sequence[Example], way: str) -> dict[str, Entry]:
        taken = {folder for example in examples for folder in _folders_of(example)}
        pairs, owners = {}, defaultdict(set)
        for example in examples:
            fits = {
                entry: fit
                for entry in self._candidates(example, way)
                if (fit := self._fit(example, entry, taken))
            }
            best = [entry for entry, fit in fits.items() if fit == max(fits.values())]
            if len(set(map(_content, best))) == 1:
                pairs[example.id] = best[0]
                owners[best[0]].add(folded(example.file_name or example.id))
        return {image: entry for image, entry in pairs.items() if len(owners[entry]) == 1}

    def _fit(self, example: Example, entry: Entry, taken: set[str]) -> tuple[int, bool] | None:
        """How many folders agree, and whether the split does. None for another folder's entry."""
        agreeing, name = 0, example.file_name or example.id
        for own, other in zip(_folders_of(example), entry.folders, strict=False):
            splits = {split_named(own), split_named(other)}
            if own == other or (len(splits) == 1 and None not in splits):
                agreeing += 1
                continue
            is_elsewhere = own in self._folders or other in taken or None not in splits
            if is_elsewhere and not coco_id(name):  # COCO's names are unique, and change splits
                return None
            break
        in_split = example.split is not None and example.split in map(split_named, entry.folders)
        return agreeing, in_split


def _folders_of(example: Example) -> list[str]:
    return folded(example.file_name or example.id).split("/")[-2::-1]


def _content(entry: Entry) -> object:
    return entry if entry.checksum is None else entry.checksum


def _label(example: Example) -> str:
    has_both = example.file_name not in (None, example.id)
    return f"{example.id} ({example.file_name})" if has_both else example.id
