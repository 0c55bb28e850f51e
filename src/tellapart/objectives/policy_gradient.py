"""Self-critical policy gradient, with a choice of baselines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from tellapart.captioners.base import Captioner, Memory
from tellapart.compute import processes
from tellapart.decoding.search import Hypotheses, greedy, sample
from tellapart.ngrams.ragged import Floats
from tellapart.objectives.base import Batch, Corpus
from tellapart.objectives.rewards import Generated, Reward
from tellapart.text.vocabulary import END


@dataclass(frozen=True)
class PolicyGradient:
    corpus: Corpus
    reward: Reward
    samples_per_image: int
    baseline: Literal["greedy", "others", "second"]

    def __call__(self, model: Captioner, batch: Batch) -> Tensor:
        """A loss whose gradient estimates that of DCR eq. 12, minus the expected reward."""
        # With dropout, the pass that scores the samples would not be the policy that drew them.
        memory = model.eval().encode(batch.images)
        samples = self._sample(model, memory, batch)
        rewards = self._rewards(samples, batch)
        advantages = rewards - self._baseline(model, memory, batch, rewards)
        log_probs = model.log_probs(memory, samples.tokens, samples.mask, as_generated=True)
        weights = torch.as_tensor(advantages[..., : log_probs.shape[-1]], dtype=log_probs.dtype)
        # A constant divisor: the samples' own token count would bias the estimate.
        count = processes.summed(torch.tensor(samples.log_probs.numel())).item()
        return -(weights.to(log_probs.device) * log_probs).sum() / (count * self.corpus.mean_tokens)

    def _sample(self, model: Captioner, memory: Memory, batch: Batch) -> Hypotheses:
        shape = (self.samples_per_image, self.corpus.max_words)
        return sample(model, memory, np.stack([random.random(shape) for random in batch.randoms]))

    def _baseline(self, model: Captioner, memory: Memory, batch: Batch, rewards: Floats) -> Floats:
        count, max_words = self.samples_per_image, self.corpus.max_words
        if self.baseline == "others":
            others: Floats = (rewards.sum(axis=1, keepdims=True) - rewards) / (count - 1)
            return others
        if self.baseline == "second":
            return self._rewards(self._sample(model, memory, batch), batch)
        return self._rewards(greedy(model, memory, max_words), batch)

    def _rewards(self, captions: Hypotheses, batch: Batch) -> Floats:
        """(images, captions, 1), or with a word reward (images, captions, max_words)."""
        images, count, length = captions.tokens.shape
        codec, limit = self.corpus.codec, self.corpus.max_words
        rows = captions.tokens.flatten(0, 1).tolist()
        generated = Generated(np.repeat(batch.rows, count), list(map(codec.words, rows)), limit)
        rewards = self.reward(generated)
        if rewards.shape[1] > 1:  # each token gets its word's reward
            places = np.array([codec.places(row + [END] * (limit - length)) for row in rows])
            rewards = np.take_along_axis(rewards, places.clip(max=limit - 1), axis=1)
        return rewards.reshape(images, count, -1)
