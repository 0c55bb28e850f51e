"""Self-critical policy gradient, with a choice of baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from tellapart.models.captioners.base import Captioner, Memory
from tellapart.models.decoding.search import Hypotheses, sample
from tellapart.text.ngrams.ragged import Floats
from tellapart.text.vocabulary import END
from tellapart.training.objectives.base import Batch
from tellapart.training.objectives.corpus import Corpus
from tellapart.training.objectives.rewards import Generated


@dataclass(frozen=True)
class PolicyGradient:
    corpus: Corpus
    reward: Callable[[Generated], Floats]
    samples_per_image: int
    baseline: Literal["greedy", "others", "second"]

    def __call__(self, model: Captioner, batch: Batch) -> Tensor:
        """A loss whose gradient estimates that of DCR eq. 12, minus the expected reward."""
        # With dropout, the pass that scores the samples would not be the policy that drew them.
        memory = model.eval().encode(batch.images)
        drawn = self._draw(model, memory, batch)
        own, others = np.s_[:, : self.samples_per_image], np.s_[:, self.samples_per_image :]
        samples = Hypotheses(drawn.tokens[own], drawn.log_probs[own])
        rewards = self._rewards(samples.tokens, batch)
        if self.baseline == "others":
            baseline = (rewards.sum(axis=1, keepdims=True) - rewards) / (self.samples_per_image - 1)
        else:
            baseline = self._rewards(drawn.tokens[others], batch)
        advantages = rewards - baseline
        log_probs = model.log_probs(memory, samples.tokens, samples.mask, as_generated=True)
        weights = torch.as_tensor(advantages[..., : log_probs.shape[-1]], dtype=log_probs.dtype)
        # A constant divisor: the samples' own token count would bias the estimate.
        count = batch.total(torch.tensor(samples.log_probs.numel())).item()
        return -(weights.to(log_probs.device) * log_probs).sum() / (count * self.corpus.mean_tokens)

    def _draw(self, model: Captioner, memory: Memory, batch: Batch) -> Hypotheses:
        """The samples and then the baseline's captions, in one pass through the weights."""
        count = self.samples_per_image
        extra = {"others": 0, "greedy": 1, "second": count}[self.baseline]
        shape = (count + extra, self.corpus.max_words)
        noise = np.stack([random.random(shape) for random in batch.randoms])
        is_greedy = self.baseline == "greedy"
        return sample(model, memory, noise, last_is_greedy=is_greedy)

    def _rewards(self, tokens: Tensor, batch: Batch) -> Floats:
        """(images, captions, 1), or with a word reward (images, captions, max_words)."""
        images, count, length = tokens.shape
        codec, limit = self.corpus.codec, self.corpus.max_words
        rows = tokens.flatten(0, 1).tolist()
        generated = Generated(np.repeat(batch.rows, count), list(map(codec.words, rows)), limit)
        rewards = self.reward(generated)
        if rewards.shape[1] > 1:  # each token gets its word's reward
            places = np.array([codec.places(row + [END] * (limit - length)) for row in rows])
            rewards = np.take_along_axis(rewards, places.clip(max=limit - 1), axis=1)
        return rewards.reshape(images, count, -1)
