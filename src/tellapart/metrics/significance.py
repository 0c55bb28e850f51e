"""The paired bootstrap (Koehn 2004): every system is scored on the same resamples of images."""

from collections.abc import Sequence

import numpy as np

from tellapart.ngrams.ragged import Floats

RESAMPLES = 1000
MOST_RESAMPLES = 100_000
_BATCH_DRAWS = 1 << 19


def resampled_sums(statistics: Sequence[Floats], resamples: int, seed: int) -> list[Floats]:
    """For each (images, n) array, its (resamples, n) sums over images drawn with replacement."""
    columns = np.hstack(statistics)
    images = len(columns)
    generator = np.random.default_rng(seed)
    step = max(1, _BATCH_DRAWS // images)
    sums = []
    for start in range(0, resamples, step):
        draws = generator.integers(images, size=(min(step, resamples - start), images))
        draws += np.arange(len(draws))[:, None] * images
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        sums.append(times_drawn.astype(np.float64) @ columns)
    widths = [part.shape[1] for part in statistics]
    return np.split(np.concatenate(sums), np.cumsum(widths)[:-1], axis=1)


def interval(resampled: Floats) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high


def p_value(difference: float, resampled: Floats, differing_images: int) -> float:
    """Two-sided: how often a resampled difference strays from the observed one by its own size.

    The bootstrap is overconfident on a handful of images. No paired test on n of them can give
    less than 2 / 2**n, the chance that all n favour the same system, so that is the floor.
    """
    as_extreme = np.count_nonzero(np.abs(resampled - difference) >= abs(difference) - 1e-9)
    floor = min(1.0, 2.0 ** (1 - differing_images))
    return max((1 + int(as_extreme)) / (1 + len(resampled)), floor)
