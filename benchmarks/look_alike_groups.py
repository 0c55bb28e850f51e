"""Groups of four look-alike Flickr8k images, and a judge that knows only their human captions."""

from pathlib import Path

import numpy as np
import torch
from sentence_vectors import embed, mean_vectors

from tellapart.config import SIGLIP
from tellapart.data import locate_images, read_dataset
from tellapart.features.datasets import features_of_all
from tellapart.listeners.clip import ClipLike

CPU = torch.device("cpu")
GROUP = 4


def tightest_groups(data: Path, split: str, count: int):
    """An image and its three nearest by SigLIP; the tightest groups first, and no image twice."""
    dataset = locate_images(read_dataset(data).split(split), None, required=True)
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


class Judge:
    """Compares a caption with the mean of each image's human captions 1 to 4."""

    def __init__(self, groups):
        means = mean_vectors([e.captions[1:5] for group in groups for e in group])
        self.images = means.unflatten(0, (-1, GROUP))

    def __call__(self, captions):
        """Whether it picks each caption's own image, and the cosine with it; each (groups, 4)."""
        cosines = embed(captions).unflatten(0, (-1, GROUP)) @ self.images.transpose(1, 2)
        is_right = cosines.argmax(-1) == torch.arange(GROUP)
        return is_right.numpy().astype(float), cosines.diagonal(dim1=1, dim2=2).numpy()


def interval(values):
    """A 95% interval of the mean. A group's images are not independent, so groups are drawn."""
    means = values.mean(1)
    draws = np.random.default_rng(0).integers(len(means), size=(10_000, len(means)))
    return np.percentile(means[draws].mean(1), [2.5, 97.5])
