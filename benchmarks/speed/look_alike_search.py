"""Time finding copies and look-alikes.

python -m benchmarks.speed.look_alike_search [--images 20000]

The embeddings are generated, at SigLIP's width: 50 images to a subject, all leaning one way as a
real model's do, and one in a hundred a copy of another.
"""

import argparse

import numpy as np
import torch

from benchmarks.speed.stopwatch import peak_megabytes, timed
from tellapart.models.listeners.look_alikes import LOOK_ALIKES, SAME_PICTURE, LookAlikes

WIDTH, IMAGES_A_SUBJECT, IMAGES_A_COPY = 768, 50, 100
ROUNDING = 1e-6  # what float32 can lose in a cosine


def embeddings(images, generator):
    subjects = torch.randn(1 + images // IMAGES_A_SUBJECT, WIDTH, generator=generator)
    subjects += 1.5 * torch.randn(WIDTH, generator=generator)
    vectors = torch.randn(images, WIDTH, generator=generator)
    for block in vectors.split(1000):
        block += subjects[torch.randint(len(subjects), [len(block)], generator=generator)]
        block /= block.norm(dim=1, keepdim=True)
    copies, originals = torch.randint(images, (2, images // IMAGES_A_COPY), generator=generator)
    vectors[copies] = vectors[originals]
    return vectors


def check(found, rows):
    """Against every image, in float64. Returns how many sets are the same to the letter."""
    asked = found.vectors[rows].double()
    cosines = torch.cat([asked @ block.double().T for block in found.vectors.split(1000)], 1)
    is_copy = np.array([found.first_of[image] != image for image in found.images])
    same = 0
    for row, own in zip(rows, cosines.numpy(), strict=True):
        first = int(np.argmax(own >= SAME_PICTURE))
        if found.first_of[str(row)] != str(first):
            raise SystemExit(f"Image {row} is not listed as the picture of image {first}.")
        own[is_copy] = own[first] = -np.inf
        best = np.argsort(-own, kind="stable")[:LOOK_ALIKES]
        ours = list(map(int, found.nearest[str(first)]))
        if np.abs(own[ours] - own[best]).max() > ROUNDING:
            raise SystemExit(f"The look-alikes of image {row} are wrong.")
        same += ours == best.tolist()
    return same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--check", type=int, default=200, help="sets to check against every image")
    options = parser.parse_args()

    vectors = embeddings(options.images, torch.Generator().manual_seed(0))
    found = LookAlikes(list(map(str, range(options.images))), vectors)
    _, seconds = timed(lambda: (found.copies, found.nearest))
    print(f"{options.images:,} embeddings of {len(found.copies):,} pictures, {WIDTH} wide")
    print(f"copies and look-alikes: {seconds}")
    print(f"peak memory:            {peak_megabytes():,.0f} MB", flush=True)
    rows = np.random.default_rng(0).choice(options.images, options.check, replace=False).tolist()
    print(f"{check(found, rows)} of {len(rows)} random sets equal an exhaustive search", end="")
    print("; any others differ only by rounding")


if __name__ == "__main__":
    main()
