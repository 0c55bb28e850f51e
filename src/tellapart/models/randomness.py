"""Every random choice follows from the seed and its place in the run.

A resumed run therefore repeats an unbroken one, with no generator state in a checkpoint.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def generator(seed: int, purpose: str, count: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), count])


@contextmanager
def seeded(seed: int, purpose: str, count: int = 0) -> Iterator[None]:
    """Seed torch for the block, then give the caller's CPU and CUDA generators back."""
    with torch.random.fork_rng(range(torch.cuda.device_count()), device_type="cuda"):
        torch.manual_seed(int(generator(seed, purpose, count).integers(2**63)))
        yield
