"""A dataset in memory, whatever layout it was read from."""

from dataclasses import dataclass
from pathlib import Path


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

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def ids(self) -> list[str]:
        return [example.id for example in self.examples]

    @property
    def references(self) -> dict[str, list[str]]:
        return {example.id: list(example.captions) for example in self.examples}
