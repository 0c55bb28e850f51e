"""Figures with their 95% intervals."""

import numpy as np
from scipy.stats import binomtest


def share(flags):
    """With Wilson's interval."""
    low, high = binomtest(int(sum(flags)), len(flags)).proportion_ci(method="wilson")
    return f"{sum(flags):.0f} of {len(flags)}: {np.mean(flags):.1%} ({low:.1%} to {high:.1%})"


def by_image(statistic, images, *columns, digits=2, draws=1000):
    """A statistic of rows, with an interval from drawing whole images."""
    images, columns = np.array(images), list(map(np.array, columns))
    rows = [np.flatnonzero(images == image) for image in np.unique(images)]
    drawn = np.random.default_rng(0).integers(len(rows), size=(draws, len(rows)))
    samples = (np.concatenate([rows[n] for n in draw]) for draw in drawn)
    values = [statistic(*(column[sample] for column in columns)) for sample in samples]
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return f"{statistic(*columns):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def auc(scores, is_true):
    """The chance that a true one is scored above a false one."""
    gaps = scores[is_true == 1][:, None] - scores[is_true == 0]
    return (gaps > 0).mean() + (gaps == 0).mean() / 2
