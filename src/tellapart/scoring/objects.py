"""Which objects a caption names, and which an image truly holds."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from tellapart.core.errors import DataError, name_some
from tellapart.core.storage import StrPath
from tellapart.data import Dataset, Reading, match_ids
from tellapart.data.files import existing_path, read_json, read_text
from tellapart.text.function_words import FUNCTION_WORDS

ObjectSource = StrPath | Sequence[StrPath] | Mapping[Any, Iterable[str]]

_WORD = re.compile(r"[^\W_]+")
_JOINED = (" ", "-")
_PARTS = ("seat", "seats")  # a "toilet seat" belongs to a toilet, though a seat may be a chair
_PLURAL_ENDINGS = {
    "y": "ies",
    "f": "ves",
    "fe": "ves",
    "man": "men",
    "person": "people",
    "child": "children",
    "mouse": "mice",
    "goose": "geese",
    "ox": "oxen",
}
_SHAPES = 'Give a COCO instances file, or {"image id": ["dog", "frisbee"]}.'


class Mention(NamedTuple):
    kind: str
    start: int
    end: int


class ObjectNames:
    """Each line lists the names of one kind of object, its own first."""

    def __init__(self, lines: Iterable[str], label: str, colours: Iterable[str] = ()) -> None:
        self.label = label
        self._colours = set(colours)  # names that are no object when they describe the next word
        self._kinds: dict[str, str] = {}
        self._plurals: dict[str, str] = {}
        self._longest = 1
        for line in lines:
            names = list(filter(None, map(_plain, line.split(","))))
            for name in names:
                self._add(name, names[0])

    @classmethod
    def read(cls, path: StrPath | None, encoding: str | None = None) -> "ObjectNames":
        """The user's list, or else ours for COCO's 80 kinds."""
        if path is None:
            ours = (files("tellapart.scoring") / "object_names.txt").read_text("utf-8")
            return cls(ours.splitlines(), "tellapart", colours=["orange"])
        text = read_text(existing_path(path), encoding)
        if not _WORD.search(text) or text.lstrip()[0] in "[{":
            raise DataError(f"{path} must have a line for each object, such as: couch, sofa")
        return cls(text.splitlines(), f"given-{_digest(text.split())}")

    def kind_of(self, name: str) -> str:
        """A name that the list lacks becomes a kind of its own, which captions can then name."""
        name = _plain(name)
        if name not in self._kinds and name not in self._plurals:
            self._add(name, name)
        return self._kinds.get(name) or self._plurals[name]

    def mentions(self, text: str) -> list[Mention]:
        """The longest name at each place. In "baby elephant", only the last name is an object."""
        words = list(_WORD.finditer(text))
        found: list[Mention] = []
        place = 0
        while place < len(words):
            name, size = self._name_at(text, words[place : place + self._longest])
            start, end = words[place].start(), words[place + size - 1].end()
            place += size
            if not name or (name in self._colours and _describes(text, end)):
                continue
            kind = self._kinds.get(name) or self._plurals[name]
            if found and self._modifies(text, found[-1], start):
                if name in _PARTS:
                    continue
                found.pop()
            found.append(Mention(kind, start, end))
        return found

    def _add(self, name: str, kind: str) -> None:
        self._kinds[name] = kind
        self._plurals |= dict.fromkeys(_plurals(name), kind)
        self._longest = max(self._longest, name.count(" ") + 1)

    def _name_at(self, text: str, words: Sequence[re.Match[str]]) -> tuple[str, int]:
        for size in range(len(words), 0, -1):
            name = text[words[0].start() : words[size - 1].end()].lower().replace("-", " ")
            if name in self._kinds or name in self._plurals:
                return name, size
        return "", 1

    def _modifies(self, text: str, before: Mention, start: int) -> bool:
        is_singular = _plain(text[before.start : before.end]) not in self._plurals
        return is_singular and text[before.end : start] in _JOINED


@dataclass(frozen=True)
class TrueObjects:
    names: ObjectNames
    kinds: Sequence[frozenset[str]]  # for each scored image

    def invented(self, image: int, text: str) -> list[Mention]:
        return [one for one in self.names.mentions(text) if one.kind not in self.kinds[image]]

    def signature(self) -> dict[str, object]:
        listed = sorted(",".join(sorted(kinds)) for kinds in self.kinds)
        return {"objects": _digest(listed), "synonyms": self.names.label}


def read_objects(
    source: ObjectSource | TrueObjects,
    synonyms: StrPath | None,
    dataset: Dataset,
    ids: Sequence[str],
    reading: Reading | None,
) -> TrueObjects:
    """As CHAIR has it, an image holds what is annotated and what its references name."""
    if isinstance(source, TrueObjects):
        return source
    names = ObjectNames.read(synonyms, reading.encoding if reading else None)
    annotated: dict[str, set[str]] = {}
    for listed in _listings(source):
        kind_of = {name: names.kind_of(name) for name in sorted(set().union(*listed.values()))}
        for given, image in match_ids(listed, dataset).items():
            annotated.setdefault(image, set()).update(map(kind_of.__getitem__, listed[given]))
    if missing := [image for image in ids if image not in annotated]:
        raise DataError(
            f"--objects has no entry for {len(missing):,} of the {len(ids):,} images: "
            f"{name_some(missing)}. Give it once for each file that these images are in."
        )
    references = dataset.references
    named = ((one.kind for text in references[i] for one in names.mentions(text)) for i in ids)
    kinds = [frozenset(annotated[i]).union(more) for i, more in zip(ids, named, strict=True)]
    return TrueObjects(names, kinds)


def _listings(source: ObjectSource) -> Iterator[dict[str, list[str]]]:
    if isinstance(source, Mapping):
        yield _by_image(source, "objects")
        return
    for path in [source] if isinstance(source, str | os.PathLike) else source:
        # Outlines are most of an instances file, and would take gigabytes as lists.
        yield _by_image(read_json(path, _SHAPES, object_hook=_without_outline), str(path))


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    record.pop("segmentation", None)
    return record


def _by_image(content: Any, source: str) -> dict[str, list[str]]:
    try:
        if "annotations" in content:
            name_of = {kind["id"]: kind["name"] for kind in content["categories"]}
            listed: dict[Any, list[str]] = {image["id"]: [] for image in content.get("images", ())}
            for one in content["annotations"]:
                listed.setdefault(one["image_id"], []).append(name_of[one["category_id"]])
            # Captions may know an image by its file alone.
            named = [image for image in content.get("images", ()) if "file_name" in image]
            content = listed | {image["file_name"]: listed[image["id"]] for image in named}
        if not any(isinstance(names, str) for names in content.values()):
            return {str(image): list(map(str.strip, names)) for image, names in content.items()}
    except (AttributeError, KeyError, TypeError):
        pass
    raise DataError(f"{source} does not list each image's objects. {_SHAPES}")


def _plain(name: str) -> str:
    return " ".join(_WORD.findall(name.lower()))


def _plurals(name: str) -> list[str]:
    regular = name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")
    endings = _PLURAL_ENDINGS.items()
    return [
        regular,
        *(name.removesuffix(one) + many for one, many in endings if name.endswith(one)),
    ]


def _describes(text: str, end: int) -> bool:
    """Whether the word that ends here is followed as in "orange shirt" or "orange and white"."""
    following = _WORD.match(text, end + 1) if text[end : end + 1] in _JOINED else None
    return following is not None and following[0].lower() not in FUNCTION_WORDS - {"and"}


def _digest(parts: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:10]
