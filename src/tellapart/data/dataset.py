"""A dataset in memory, whatever layout it was read from, and its splits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from tellapart.core.errors import DataError, warn
from tellapart.data.names import SPLITS, split_named

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 5000


@dataclass(frozen=True)
class Example:
    """One image. ``id`` is always text, so that 42 and "42" are the same image."""

    id: str
    captions: tuple[str, ...]
    file_name: str | None = None
    path: Path | None = None  # where the image was found, if it was looked for
    split: str | None = None  # "train", "val", "test", or None for an image in no split
    # Fetches the bytes of an image that lies inside the caption file.
    packed: Callable[[], bytes] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Dataset:
    examples: tuple[Example, ...]
    source: str  # names the dataset in messages
    folder: Path | None = None  # where its images are looked for
    origins: frozenset[tuple[Path, str]] = frozenset()  # each file and field that gave captions

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def ids(self) -> list[str]:
        return [example.id for example in self.examples]

    @property
    def files(self) -> list[Path]:
        """The caption files and the images, none of which an output may replace."""
        return [*{file for file, _ in self.origins}, *(e.path for e in self.examples if e.path)]

    @property
    def references(self) -> dict[str, list[str]]:
        return {example.id: list(example.captions) for example in self.examples}

    @property
    def split_names(self) -> list[str]:
        """The splits that have images, in the order train, val, test."""
        present = {example.split for example in self.examples}
        return [split for split in SPLITS if split in present]

    def split(self, name: str) -> "Dataset":
        """The images of one split; dev, valid and validation all mean val."""
        wanted = split_named(name)
        if wanted not in self.split_names:
            has = ", ".join(self.split_names)
            mend = f"Choose one of: {has}." if has else "It has no splits at all, so leave it out."
            raise DataError(f"{self.source} has no split named {name!r}. {mend}")
        return replace(self, examples=tuple(e for e in self.examples if e.split == wanted))


def ensure_splits(dataset: Dataset, seed: int) -> Dataset:
    """Keep the given splits, and make whichever of train, val and test are missing.

    The choice depends on the seed and the ids alone, not on the order of the file.
    """
    if not any(example.captions for example in dataset.examples):
        raise DataError(f"{dataset.source} lists images but no captions to train on.")
    given = dataset.split_names
    if len(given) == len(SPLITS):
        return dataset
    examples = dataset.examples
    if given in (["val"], ["test"]) and all(example.split for example in examples):
        warn(f"{dataset.source} has only a {given[0]} split, so it is divided afresh.")
        examples, given = tuple(replace(example, split=None) for example in examples), []
    missing = [split for split in ("test", "val") if split not in given]
    size = min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(examples))))
    lots = {e.id: sha256(f"{seed}:{e.id}".encode(errors="surrogatepass")) for e in examples}
    shuffled = sorted(examples, key=lambda example: lots[example.id].digest())
    unassigned = [example.id for example in shuffled if example.split is None]
    pool = unassigned + [example.id for example in shuffled if example.split == "train"]
    size = min(size, len(pool) // (len(missing) + 1))
    if size == 0:
        raise DataError(
            f"{dataset.source} has too few images to divide into train, val and test: "
            f"{len(pool)} outside val and test. Add images, or mark more of them as train."
        )
    chosen = {} if "train" in given else dict.fromkeys(unassigned, "train")
    for turn, split in enumerate(missing):
        chosen |= dict.fromkeys(pool[turn * size : (turn + 1) * size], split)
    examples = tuple(replace(e, split=chosen.get(e.id, e.split)) for e in examples)
    return replace(dataset, examples=examples)
