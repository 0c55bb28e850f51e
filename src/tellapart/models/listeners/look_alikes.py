"""The images of a folder as a listener sees them: which are the same, and which are alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tellapart.core import progress
from tellapart.core.errors import DataError, name_some
from tellapart.models.listeners.similarity import earlier_products
from tellapart.similar.triangle import RunningBest
from tellapart.text.ngrams.ragged import Ints

LOOK_ALIKES = 3
SAME_PICTURE = 0.9999  # a cosine; rounding alone keeps two copies from reaching 1
TEXTS_PER_PASS = 256


@dataclass(frozen=True)
class LookAlikes:
    images: Sequence[str]
    vectors: Tensor  # unit vectors, (images, width)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {image: row for row, image in enumerate(self.images)}

    @cached_property
    def copies(self) -> dict[str, list[str]]:
        """The first image of each picture, and all images of that picture."""
        groups: dict[str, list[str]] = {}
        for image, first in zip(self.images, self._searched[0].tolist(), strict=True):
            groups.setdefault(self.images[first], []).append(image)
        return groups

    @cached_property
    def nearest(self) -> dict[str, list[str]]:
        """For the first image of each picture, those of the nearest other pictures."""
        return {first: self._searched[1].of(self.rows[first]) for first in self.copies}

    @cached_property
    def _searched(self) -> tuple[Ints, RunningBest]:
        """One pass over all pairs finds each row's first copy, and the best among those firsts."""
        if broken := np.flatnonzero(~np.isfinite(self.vectors.sum(1).cpu().numpy())).tolist():
            names = name_some(self.images[row] for row in broken)
            raise DataError(f"The image similarity is not a number for {names}.")
        rows = np.arange(len(self.images))
        firsts, best = rows.copy(), RunningBest(self.images, LOOK_ALIKES)
        with progress.task("Finding similar images", len(rows)) as advance:
            for start, cosines in earlier_products(self.vectors):
                stop = start + len(cosines)
                for row in np.flatnonzero(cosines.max(axis=1) >= SAME_PICTURE):
                    firsts[start + row] = firsts[np.argmax(cosines[row] >= SAME_PICTURE)]
                    cosines[row] = -np.inf
                np.copyto(cosines, -np.inf, where=(firsts != rows)[:stop])
                best.add(start, cosines)
                advance(stop**2 // len(rows) - start**2 // len(rows))  # later rows take longer
        return firsts, best

    @cached_property
    def first_of(self) -> dict[str, str]:
        return {image: first for first, copies in self.copies.items() for image in copies}

    def rivals(self, texts: Mapping[str, Tensor]) -> Iterator[tuple[str, str, float]]:
        """Each image, the other picture that its text fits best, and its own lead over that one."""
        (firsts, place, vectors), images = self._pictures, list(texts)
        for start in range(0, len(images), TEXTS_PER_PASS):
            some = images[start : start + TEXTS_PER_PASS]
            scores = torch.stack([texts[image] for image in some]) @ vectors.T
            own = list(range(len(some))), [place[self.first_of[image]] for image in some]
            leads = scores[own]
            scores[own] = -torch.inf
            best, rows = scores.max(1)
            others = [firsts[row] for row in rows.tolist()]
            yield from zip(some, others, (leads - best).tolist(), strict=True)

    def fitting(self, first: str, texts: Tensor) -> list[str]:
        """For each of one image's texts, the other picture that it fits best."""
        firsts, place, vectors = self._pictures
        if len(firsts) == 1:
            return []
        scores = texts @ vectors.T
        scores[:, place[first]] = -torch.inf
        return [firsts[row] for row in scores.argmax(1).tolist()]

    @cached_property
    def _pictures(self) -> tuple[list[str], dict[str, int], Tensor]:
        """The first image of each picture, its place among them, and their vectors."""
        firsts = list(self.copies)
        return firsts, {first: row for row, first in enumerate(firsts)}, self.vectors_of(firsts)

    def vectors_of(self, images: Sequence[str]) -> Tensor:
        return self.vectors[[self.rows[image] for image in images]]
