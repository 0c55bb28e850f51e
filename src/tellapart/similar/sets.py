"""Each image's most similar other images (DCR, section 3.1), and the file that stores them."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tellapart.core.errors import ConfigError, DataError, name_some
from tellapart.core.formats import SIMILAR
from tellapart.core.storage import StrPath
from tellapart.data.files import read_json
from tellapart.text.ngrams.ragged import Ints

_ID = (str, int, np.integer)
_SHAPE = 'Similar sets look like {"image id": ["id of a similar image", ...]}.'


@dataclass(frozen=True)
class SimilarSets:
    neighbours: dict[str, list[str]]  # the most similar first
    method: str

    @property
    def k(self) -> int:
        return max(map(len, self.neighbours.values()), default=0)

    @property
    def digest(self) -> str:
        """A short hash of who is in whose set, whatever the order."""
        sets = sorted("\0".join([i, *sorted(others)]) for i, others in self.neighbours.items())
        return hashlib.sha256("\1".join(sets).encode(errors="surrogatepass")).hexdigest()[:10]

    def top(self, k: int) -> "SimilarSets":
        """The first ``k`` images of each set."""
        if not 1 <= k <= self.k:
            raise ConfigError(f"k must be from 1 to {self.k}, the size of these sets, not {k}.")
        return SimilarSets({i: others[:k] for i, others in self.neighbours.items()}, self.method)

    def rows(self, ids: Sequence[str]) -> Ints:
        """The sets of ``ids`` as an (images, k) array of positions in ``ids``."""
        row_of = {image: row for row, image in enumerate(ids)}
        try:
            return np.array([[row_of[other] for other in self.neighbours[i]] for i in ids])
        except (KeyError, ValueError) as error:
            raise DataError(
                f"The similar sets were not made for these images ({error}). Build them again."
            ) from error

    def save(self, path: StrPath) -> None:
        SIMILAR.write(Path(path), {"method": self.method, "neighbours": self.neighbours}, None)

    @classmethod
    def load(cls, path: StrPath) -> "SimilarSets":
        """Read our own file, or the DCR authors' ``{"image id": [ids]}``."""
        content = read_json(path, _SHAPE, object_pairs_hook=_without_repeats)
        if not isinstance(content, dict) or content.get("format") != SIMILAR.name:
            return cls.from_mapping(content, source=str(path))
        SIMILAR.check_version(content.get("version"), Path(path))
        method = SIMILAR.checked(content, Path(path)).get("method", "given")
        return cls.from_mapping(content["neighbours"], method, source=str(path))

    @classmethod
    def from_mapping(
        cls, content: object, method: str = "given", *, source: str = "The similar sets"
    ) -> "SimilarSets":
        """Check sets from outside, whose ids may be numbers."""
        if not isinstance(content, Mapping) or not content:
            raise DataError(f"{source}: no sets found. {_SHAPE}")
        neighbours = {}
        for image, others in content.items():
            if not _is_list_of_ids(others):
                raise DataError(f"{source}: image {image} has no list of image ids. {_SHAPE}")
            neighbours[str(image)] = list(map(str, others))
        if len(neighbours) < len(content):
            raise DataError(f"{source}: an image has two sets, under a number and under text.")
        faulty = [i for i, others in neighbours.items() if len({i, *others}) <= len(others)]
        if faulty:
            raise DataError(
                f"{source}: the set of {name_some(faulty)} holds the image itself, or one image "
                "twice. Remove those ids."
            )
        return cls(neighbours, method)


def _is_list_of_ids(value: object) -> bool:
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else set()
    return bool(kinds) and bool not in kinds and all(issubclass(kind, _ID) for kind in kinds)


def _without_repeats(items: list[tuple[str, object]]) -> dict[str, object]:
    if twice := [key for key, count in Counter(key for key, _ in items).items() if count > 1]:
        raise ValueError(f"image {name_some(twice)} is given twice")
    return dict(items)
