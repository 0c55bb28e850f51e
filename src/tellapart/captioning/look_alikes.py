"""The images of a folder as a listener sees them: which are the same, and which are alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from tellapart.similar import nearest

LOOK_ALIKES = 3
SAME_PICTURE = 0.9999  # a cosine; rounding alone keeps two copies from reaching 1
SCORES_PER_PASS = 1 << 22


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
        firsts: list[int] = []
        for block in self.vectors.split(max(1, SCORES_PER_PASS // len(self.images))):
            firsts += (block @ self.vectors.T >= SAME_PICTURE).byte().argmax(1).tolist()
        groups: dict[str, list[str]] = {}
        for row, image in enumerate(self.images):
            firsts[row] = firsts[firsts[row]]
            groups.setdefault(self.images[firsts[row]], []).append(image)
        return groups

    @cached_property
    def nearest(self) -> dict[str, list[str]]:
        """For the first image of each picture, those of the nearest other pictures."""
        firsts = list(self.copies)
        if len(firsts) == 1:
            return {firsts[0]: []}
        vectors, k = self.vectors_of(firsts), min(LOOK_ALIKES, len(firsts) - 1)
        return nearest(
            firsts, lambda rows: (vectors[rows] @ vectors.T).cpu(), k, "image"
        ).neighbours

    @cached_property
    def first_of(self) -> dict[str, str]:
        return {image: first for first, copies in self.copies.items() for image in copies}

    def side_by_side(self, firsts: Sequence[str]) -> list[str]:
        """These images in an order that keeps each near its look-alikes."""
        left, order = set(firsts), []
        for start in firsts:
            waiting = [start]
            for image in waiting:
                if image in left:
                    left.remove(image)
                    order.append(image)
                    waiting += self.nearest[image]
        return order

    def rivals(self, texts: Mapping[str, Tensor]) -> Iterator[tuple[str, str, float]]:
        """Each image, the other picture that its text fits best, and its own lead over that one."""
        firsts, images = list(self.copies), list(texts)
        vectors, place = self.vectors_of(firsts), {first: row for row, first in enumerate(firsts)}
        step = max(1, SCORES_PER_PASS // len(firsts))
        for some in (images[start : start + step] for start in range(0, len(images), step)):
            scores = torch.stack([texts[image] for image in some]) @ vectors.T
            own = list(range(len(some))), [place[self.first_of[image]] for image in some]
            leads = scores[own]
            scores[own] = -torch.inf
            best, rows = scores.max(1)
            others = [firsts[row] for row in rows.tolist()]
            yield from zip(some, others, (leads - best).tolist(), strict=True)

    def vectors_of(self, images: Sequence[str]) -> Tensor:
        return self.vectors[[self.rows[image] for image in images]]
