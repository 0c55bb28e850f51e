"""How likely a captioner finds each caption for each image (CS-GD, section 4.4)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tellapart.models.captioners.base import Captioner
from tellapart.models.features.images import Features
from tellapart.models.listeners.base import padded_tokens

CAPTIONS_PER_PASS = 32


@torch.no_grad()
def log_likelihoods(
    captioner: Captioner, features: Features, encoded: Sequence[Sequence[int]]
) -> Tensor:
    """log p(caption | image), as (captions, images)."""
    captioner.eval()
    chunks = [
        padded_tokens(encoded[first : first + CAPTIONS_PER_PASS], features.device)
        for first in range(0, len(encoded), CAPTIONS_PER_PASS)
    ]
    rows = []
    for images in features.batches(max(1, captioner.captions_per_pass // CAPTIONS_PER_PASS)):
        memory, shape = captioner.encode(images), (len(images.pooled), -1, -1)
        scores = [
            captioner.log_probs(memory, tokens.expand(shape), mask.expand(shape)).sum(-1)
            for tokens, mask in chunks
        ]
        rows.append(torch.cat(scores, dim=1).cpu())
    return torch.cat(rows).T
