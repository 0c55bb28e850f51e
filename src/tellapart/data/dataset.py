"""A dataset in memory, whatever layout it was read from."""

from dataclasses import dataclass, replace
from pathlib import Path

from tellapart.data.names import SPLITS, split_named
from tellapart.errors import DataError


@dataclass(frozen=True)
class Example:
    """One image. ``id`` is always text, so that 42 and "42" are the same image."""

    id: str
    captions: tuple[str, ...]
    file_name: str | None = None
    path: Path | None = None  # where the image was found, if it was looked for
    split: str | None = None  # "train", "val", "test", or None for an image in no split


@dataclass(frozen=True)
class Dataset:
    examples: tuple[Example, ...]
    source: str  # names the dataset in messages
    folder: Path | None = None  # where its images are looked for

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def ids(self) -> list[str]:
        return [example.id for example in self.examples]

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
            mend = (
                f"Choose one of: {', '.join(self.split_names)}."
                if self.split_names
                else "It has no splits at all, so leave the split out."
            )
            raise DataError(f"{self.source} has no split named {name!r}. {mend}")
        return replace(self, examples=tuple(e for e in self.examples if e.split == wanted))
