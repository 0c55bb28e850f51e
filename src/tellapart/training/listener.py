"""Trains a listener on the captioner's own features and vocabulary."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core import progress
from tellapart.core.config.schema import ListenerConfig
from tellapart.models import distributed
from tellapart.models.features.images import Features, ImageBatch
from tellapart.models.listeners.base import MAX_WORDS, TrainableListener, warn_of_cuts
from tellapart.models.randomness import generator, seeded
from tellapart.text.ngrams import Sentence
from tellapart.text.ngrams.ragged import owners_of, sizes_of
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.objectives.corpus import Corpus

Kind = TypeVar("Kind", bound=TrainableListener)

GRADIENT_NORM = 2.0
SHARE_OF_SUMMED_STEPS = 0.3
TEMPERATURE = 0.07


def train_listener(
    kind: type[Kind],
    settings: ListenerConfig,
    seed: int,
    corpus: Corpus,
    features: Features,
    path: Path,
) -> Kind:
    """The listener that ``path`` holds, after the epochs that it still lacks."""
    warn_of_cuts("The listener", map(len, corpus.sentences), MAX_WORDS, "words")
    sample = kind.features_of(features.sample())
    with seeded(seed, "listener"):
        listener = kind(settings, corpus.vocabulary, sample.shape[-1]).to(features.device)
    listener.standardize.fit(sample)
    optimizer = torch.optim.Adam(listener.parameters(), fused=True)
    state = distributed.first_then_others(lambda: Checkpoint.load(path))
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
                sentences = [corpus.sentences[caption] for caption in captions]
                scores = _scores(listener, features.batch(images), sentences)
                same_image = torch.from_numpy(images[:, None] == images).to(scores.device)
                loss = _loss(scores, same_image, settings, state.step / steps)
                loss.backward()
                distributed.all_reduce_gradients(listener)
                _optimizer_step(optimizer, settings.learning_rate * (1 - state.step / steps))
                state.step += 1
                advance(1)
            state.weights, state.optimizer = listener.weights(), {}
            if state.step < steps:
                state.keep_moments(optimizer)
            distributed.on_first(partial(state.save, path))
    return listener.eval().requires_grad_(False)


def _scores(
    listener: TrainableListener, images: ImageBatch, sentences: Sequence[Sentence]
) -> Tensor:
    """(images, sentences). Each process scores its share of the sentences, and has its gradient."""
    own = distributed.share(range(len(sentences)))
    # With no share, it still needs a gradient of zeros to add.
    part = listener(images, [sentences[place] for place in own or [0]])[:, : len(own)]
    first = own[0] if own else 0
    scores = functional.pad(part, (first, len(sentences) - first - len(own)))
    others = distributed.all_reduce(scores.detach().clone()) - scores.detach()
    return scores + others


def _loss(scores: Tensor, same_image: Tensor, settings: ListenerConfig, done: float) -> Tensor:
    if settings.loss == "softmax":
        return softmax_loss(scores, same_image)
    # From a cold start, the hardest negative alone collapses the space to a point.
    return ranking_loss(scores, same_image, settings.margin, done >= SHARE_OF_SUMMED_STEPS)


def _optimizer_step(optimizer: torch.optim.Optimizer, learning_rate: float) -> None:
    (group,) = optimizer.param_groups
    group["lr"] = learning_rate
    nn.utils.clip_grad_norm_(group["params"], GRADIENT_NORM)
    optimizer.step()
    optimizer.zero_grad()


def ranking_loss(scores: Tensor, same_image: Tensor, margin: float, hardest: bool) -> Tensor:
    """VSE++'s hinge, both ways, on the hardest negative or summed over all of them.

    ``scores[i, j]`` is between the image of pair i and the caption of pair j.
    """
    right = scores.diagonal()
    wrong_caption = (margin + scores - right[:, None]).clamp(min=0).masked_fill(same_image, 0)
    wrong_image = (margin + scores - right[None, :]).clamp(min=0).masked_fill(same_image, 0)
    if hardest:
        return (wrong_caption.amax(1) + wrong_image.amax(0)).mean()
    return (wrong_caption.sum(1) + wrong_image.sum(0)).mean()


def softmax_loss(scores: Tensor, same_image: Tensor) -> Tensor:
    """CLIP's loss: each caption must pick its image from the batch, and each image its caption."""
    is_own_pair = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    logits = (scores / TEMPERATURE).masked_fill(same_image & ~is_own_pair, -torch.inf)
    return -(logits.log_softmax(0) + logits.log_softmax(1)).diagonal().mean()
