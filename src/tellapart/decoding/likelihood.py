"""How likely a captioner finds each caption for each image (CS-GD, section 4.4)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tellapart.captioners.folder import TrainedModel
from tellapart.listeners.base import padded_tokens
from tellapart.vision.features import Features

CAPTIONS_PER_PASS = 32


@torch.no_grad()
def log_likelihoods(model: TrainedModel, features: Features, captions: Sequence[str]) -> Tensor:
    """log p(caption | image), as (captions, images)."""
    captioner, max_words = model.captioner.eval(), model.config.text.max_words
    encoded = [model.codec.encode(text, max_words) for text in captions]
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
