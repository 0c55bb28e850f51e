"""Datasets and results, in the layouts that people have them in. See docs/data.md."""

from tellapart.data.dataset import Dataset, Example
from tellapart.data.locate import locate_images
from tellapart.data.matching import match_ids
from tellapart.data.references import as_references, read_dataset
from tellapart.data.results import align_results, as_results, write_results
from tellapart.data.splits import ensure_splits

__all__ = [
    "Dataset",
    "Example",
    "align_results",
    "as_references",
    "as_results",
    "ensure_splits",
    "locate_images",
    "match_ids",
    "read_dataset",
    "write_results",
]
