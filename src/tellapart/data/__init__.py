"""Datasets and results, in the layouts that people have them in. See docs/data.md."""

from tellapart.data.dataset import Dataset, Example, ensure_splits
from tellapart.data.fields import Reading
from tellapart.data.layouts import DATASET_SUFFIXES
from tellapart.data.locate import locate_images
from tellapart.data.matching import match_ids
from tellapart.data.reading import as_references, as_results, read_dataset
from tellapart.data.results import align_results, write_results

__all__ = [
    "DATASET_SUFFIXES",
    "Dataset",
    "Example",
    "Reading",
    "align_results",
    "as_references",
    "as_results",
    "ensure_splits",
    "locate_images",
    "match_ids",
    "read_dataset",
    "write_results",
]
