"""Trains VSE++ or SCAN on the captioner's own features and vocabulary."""

import math
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from tellapart import progress
from tellapart.config.schema import ListenerConfig
from tellapart.listeners.scan import Scan
from tellapart.listeners.vsepp import Vsepp
from tellapart.ngrams.ragged import owners_of, sizes_of
from tellapart.objectives.base import Corpus
from tellapart.objectives.ranking import ranking_loss
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.randomness import generator, seeded
from tellapart.vision.features import Features

Listener = TypeVar("Listener", Vsepp, Scan)

GRADIENT_NORM = 2.0
SHARE_OF_SUMMED_STEPS = 0.3


def train_listener(
    kind: type[Listener],
    settings: ListenerConfig,
    seed: int,
    corpus: Corpus,
    features: Features,
    path: Path,
) -> Listener:
    """The listener that ``path`` holds; it is trained and stored first if need be."""
    sample = features.sample()
    with seeded(seed, "listener"):
        listener = kind(settings, corpus.vocabulary, sample).to(features.device)
    stored = Checkpoint.load(path)
    if stored.best_weights:
        listener.load_state_dict(stored.best_weights)
    else:
        listener.fit_feature_scale(sample)
        _fit(listener, settings, seed, corpus, features)
        Checkpoint(best_weights=_unshared(listener)).save(path)
    return listener.eval().requires_grad_(False)


def _fit(
    listener: Listener, settings: ListenerConfig, seed: int, corpus: Corpus, features: Features
) -> None:
    image_of = owners_of(sizes_of(corpus.captions))
    steps_per_epoch = math.ceil(len(image_of) / settings.captions_per_step)
    steps = settings.epochs * steps_per_epoch
    orders = (
        generator(seed, "listener order", epoch).permutation(len(image_of))
        for epoch in range(settings.epochs)
    )
    batches = chain.from_iterable(np.array_split(order, steps_per_epoch) for order in orders)
    optimizer = torch.optim.Adam(listener.parameters(), settings.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    with progress.task(
        f"Training the {type(listener).__name__.upper()} listener", steps
    ) as advance:
        for step, captions in enumerate(batches):
            images = image_of[captions]
            scores = listener(features.batch(images), [corpus.sentences[row] for row in captions])
            same_image = torch.from_numpy(images[:, None] == images).to(scores.device)
            # From a cold start, the hardest negative alone collapses the space to a point.
            hardest = step >= SHARE_OF_SUMMED_STEPS * steps
            ranking_loss(scores, same_image, settings.margin, hardest).backward()
            nn.utils.clip_grad_norm_(listener.parameters(), GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            advance(1)


def _unshared(module: nn.Module) -> dict[str, torch.Tensor]:
    # cuDNN keeps a GRU's weights in one buffer, which safetensors refuses.
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}
