"""The pictures that a command was given: files and folders, or a dataset, less those left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from tellapart.core.errors import ConfigError, DataError, warn
from tellapart.data.dataset import Dataset, Example
from tellapart.data.fields import Reading
from tellapart.data.files import walk
from tellapart.data.images import find_images
from tellapart.data.layouts import DATASET_SUFFIXES
from tellapart.data.locate import locate_images
from tellapart.data.names import folded, is_image_name
from tellapart.data.reading import read_dataset


@dataclass(frozen=True)
class Selection:
    paths: Sequence[Path]
    split: str | None = None
    exclude: Sequence[str] = ()

    @property
    def is_dataset(self) -> bool:
        """A file of captions, a split, or a folder whose images are all packed in shards."""
        first = self.paths[0]
        if self.split is not None or not first.is_dir():
            is_table = first.is_file() and first.suffix.lower() in DATASET_SUFFIXES
            return is_table or self.split is not None
        has_images = any(map(is_image_name, walk(first)))
        return not has_images and any(n.lower().endswith((".parquet", ".tar")) for n in walk(first))

    def pictures(self) -> tuple[Dataset, list[str]]:
        """The images that were found, and the names of those that were not."""
        found = find_images(self.paths)
        examples = tuple(Example(name, (), name, path) for name, path in found.items())
        dataset = self._without_excluded(Dataset(examples, str(self.paths[0])))
        return dataset, list(map(str, found.skipped))

    def dataset(self, reading: Reading, *, need_files: bool = True) -> tuple[Dataset, list[str]]:
        """The same, for a dataset and perhaps the folder of its images."""
        first, *others = self.paths
        if len(others) > 1:
            raise ConfigError(
                f"After the dataset {first}, give at most the one folder of its images."
            )
        dataset = read_dataset(first, reading)
        chosen = self._without_excluded(
            dataset if self.split is None else dataset.split(self.split)
        )
        located = locate_images(chosen, next(iter(others), None), required=need_files)
        return located, sorted({*chosen.ids} - {*located.ids})

    def _without_excluded(self, dataset: Dataset) -> Dataset:
        """A glob may match the end of an image's path, or a folder that holds it, in any case."""
        kept = dataset.examples
        for glob in self.exclude:
            pattern, dropped = f"*/{folded(glob).strip('/')}/*", set()
            for example in dataset.examples:
                name = example.file_name or example.id
                spellings = name, f"{dataset.source}/{name}" if "/" in glob.strip("/") else name
                if any(fnmatchcase(f"/{folded(path)}/", pattern) for path in spellings):
                    dropped.add(example.id)
            if not dropped:
                warn(f"--exclude {glob!r} matches no image.")
            kept = tuple(example for example in kept if example.id not in dropped)
        if not kept:
            raise DataError(f"--exclude leaves no image of {dataset.source}.")
        return replace(dataset, examples=kept)
