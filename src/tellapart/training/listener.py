"""Trains VSE++ or SCAN on the captioner's own features and vocabulary."""

import math
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from tellapart import progress
from tellapart.config.schema import ListenerConfig
from tellapart.listeners.scan import Scan
from tellapart.listeners.vsepp import Vsepp
from tellapart.ngrams.ragged import owners_of, sizes_of
from tellapart.objectives.base import Corpus
from tellapart.objectives.ranking import ranking_loss, softmax_loss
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
    """The listener that ``path`` holds, after the epochs that it still lacks."""
    sample = kind.features_of(features.sample())
    with seeded(seed, "listener"):
        listener = kind(settings, corpus.vocabulary, sample.shape[-1]).to(features.device)
    listener.standardize.fit(sample)
    optimizer = torch.optim.Adam(listener.parameters(), fused=True)
    state = Checkpoint.load(path)
    if state.step:
        listener.load_state_dict(state.weights)
        state.restore_moments(optimizer)

    image_of = owners_of(sizes_of(corpus.captions))
    steps_per_epoch = math.ceil(len(image_of) / settings.captions_per_step)
    steps = settings.epochs * steps_per_epoch
    title = f"Training the {kind.__name__.upper()} listener"
    with progress.task(title, steps, state.step) as advance:
        for epoch in range(state.step // steps_per_epoch, settings.epochs):
            order = generator(seed, "listener order", epoch).permutation(len(image_of))
            for captions in np.array_split(order, steps_per_epoch):
                images = image_of[captions]
                scores = listener(features.batch(images), [corpus.sentences[c] for c in captions])
                same_image = torch.from_numpy(images[:, None] == images).to(scores.device)
                loss = _loss(scores, same_image, settings, state.step / steps)
                _descend(loss, optimizer, settings.learning_rate * (1 - state.step / steps))
                state.step += 1
                advance(1)
            state.weights, state.optimizer = listener.weights(), {}
            if state.step < steps:
                state.keep_moments(optimizer)
            state.save(path)
    return listener.eval().requires_grad_(False)


def _loss(scores: Tensor, same_image: Tensor, settings: ListenerConfig, done: float) -> Tensor:
    if settings.loss == "softmax":
        return softmax_loss(scores, same_image)
    # From a cold start, the hardest negative alone collapses the space to a point.
    return ranking_loss(scores, same_image, settings.margin, done >= SHARE_OF_SUMMED_STEPS)


def _descend(loss: Tensor, optimizer: torch.optim.Optimizer, learning_rate: float) -> None:
    (group,) = optimizer.param_groups
    group["lr"] = learning_rate
    loss.backward()
    nn.utils.clip_grad_norm_(group["params"], GRADIENT_NORM)
    optimizer.step()
    optimizer.zero_grad()
