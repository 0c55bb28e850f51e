"""Groups of look-alike images, and a judge that knows only their human captions."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.quality.sentence_vectors import embed, mean_vectors
from tellapart.core.config import SIGLIP
from tellapart.data import Example, locate_images, read_dataset
from tellapart.models.features.datasets import features_of_all
from tellapart.models.listeners.clip import ClipLike

CPU = torch.device("cpu")
GROUP = 4  # of Flickr8k
PHOTOBOOK_TUNING, CATALOGUE_TUNING = ("cake", "car", "couch", "person_bicycle"), 5


def photobook_groups(data: Path, tuning: bool):
    groups, captions = (
        json.loads((data / f"{n}.json").read_text()) for n in ("groups", "captions")
    )
    return [
        [Example(file, tuple(captions[file]), file, data / "images" / file) for file in files]
        for name, files in groups.items()
        if name.startswith(PHOTOBOOK_TUNING) == tuning
    ]


def catalogue_groups(data: Path, tuning: bool):
    """By turns, one that differs in colour and one in detail. A caption is the shop's colour."""
    groups = json.loads((data / "groups.json").read_text())
    kinds = ([g for g in groups if g["differ_in"] == kind] for kind in ("colour", "detail"))
    pairs = list(zip(*kinds, strict=True))
    return [
        [
            Example(i["file"], (i["colour"],), i["file"], data / "images" / i["file"])
            for i in g["images"]
        ]
        for pair in (pairs[:CATALOGUE_TUNING] if tuning else pairs[CATALOGUE_TUNING:])
        for g in pair
    ]


def tightest_groups(data: Path, split: str, count: int, among: int | None = None):
    """An image and its three nearest by SigLIP; the tightest groups first, and no image twice."""
    dataset = locate_images(read_dataset(data).split(split), None, required=True)
    dataset = replace(dataset, examples=dataset.examples[:among])
    listener = ClipLike(SIGLIP, 4, CPU)
    vectors = listener.embed_images(features_of_all(dataset, listener.encoder, CPU))
    cosines, members = (vectors @ vectors.T).topk(GROUP)
    groups, taken = [], set()
    for row in cosines.mean(1).argsort(descending=True, stable=True).tolist():
        if taken.isdisjoint(members[row].tolist()):
            taken.update(members[row].tolist())
            groups.append([dataset.examples[member] for member in members[row]])
    if len(groups) < count:
        raise SystemExit(f"The {split} split has only {len(groups)} groups.")
    return groups[:count]


def groups_of(kind: str, data: Path, tuning: bool):
    """``data`` holds a folder for each kind."""
    if kind != "flickr8k":
        return (photobook_groups if kind == "photobook" else catalogue_groups)(data / kind, tuning)
    return tightest_groups(data / kind, *(("val", 12, 200) if tuning else ("test", 30)))


class Judge:
    """Compares a caption with the mean of each image's human captions 1 to 4."""

    def __init__(self, groups):
        means = mean_vectors([e.captions[1:5] for group in groups for e in group])
        self.images = means.unflatten(0, (len(groups), -1))

    def __call__(self, captions):
        """Whether it picks each caption's own image, and its cosine; each (groups, images)."""
        cosines = embed(captions).view_as(self.images) @ self.images.transpose(1, 2)
        is_right = cosines.argmax(-1) == torch.arange(cosines.shape[-1])
        return is_right.numpy().astype(float), cosines.diagonal(dim1=1, dim2=2).numpy()


def interval(values):
    """A 95% interval of the mean. A group's images are not independent, so groups are drawn."""
    means = values.mean(1)
    draws = np.random.default_rng(0).integers(len(means), size=(10_000, len(means)))
    return np.percentile(means[draws].mean(1), [2.5, 97.5])
