"""How often intervals over seeds and images hold the truth.

python -m benchmarks.quality.seed_intervals

A simulated score is the sum of a seed's effect, an image's, and noise for each pair of the two.
Its true mean is 0. Beside our interval stand two simpler ones: a bootstrap that draws both seeds
and images, and one that draws the images alone.
"""

import numpy as np

from tellapart.scoring.bootstrap import Estimate, interval, resampled_sums

IMAGES, RESAMPLES, DRAWS = 50, 400, 1000
# The standard error that each brings to one seed's score: seed, image, pair.
WORLDS = {
    "seeds matter most": (3, 1, 1),
    "all alike": (1, 1, 1),
    "images matter most": (0.3, 3, 1),
    "only noise": (0, 0, 1),
}


def intervals(generator, seeds, errors):
    seed, image, pair = errors
    scores = generator.normal(0, seed, (seeds, 1)) + IMAGES**0.5 * (
        generator.normal(0, image, IMAGES) + generator.normal(0, pair, (seeds, IMAGES))
    )
    (sums,) = resampled_sums([scores.T], RESAMPLES, generator.integers(2**32))
    resampled = sums.T / IMAGES
    drawn = generator.integers(seeds, size=resampled.shape)
    return {
        "ours": Estimate(
            scores.mean(), [scores.mean(axis=1)], resampled.mean(0), IMAGES
        ).interval(),
        "drawing both": interval(np.take_along_axis(resampled, drawn, 0).mean(axis=0)),
        "images alone": interval(resampled.mean(axis=0)),
    }


def coverage(seeds, errors, draws=DRAWS):
    generator = np.random.default_rng(0)
    found = [intervals(generator, seeds, errors) for _ in range(draws)]
    return {kind: np.mean([one[kind][0] < 0 < one[kind][1] for one in found]) for kind in found[0]}


if __name__ == "__main__":
    for seeds in 2, 3, 5, 10:
        for world, errors in WORLDS.items():
            shares = (f"{kind} {share:.1%}" for kind, share in coverage(seeds, errors).items())
            print(f"{seeds:2} seeds, {world + ':':20}", *shares, sep="  ")
