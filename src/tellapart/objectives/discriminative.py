"""CS-GD's global discriminative reward: a frozen listener should prefer the caption's own image."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from tellapart.compute import processes
from tellapart.listeners.base import Listener
from tellapart.listeners.similarity import feature_closeness
from tellapart.ngrams.ragged import Floats, Ints
from tellapart.objectives.rewards import Generated, Reward
from tellapart.similar import nearest

if TYPE_CHECKING:
    from tellapart.training.losses import Losses


def hardest_image_reward(own: Tensor, hardest: Tensor, margin: float) -> Tensor:
    """R_H, CS-GD eq. 4, from s(I, c) and s(I_g, c)."""
    return -(margin + hardest - own).clamp(min=0)


def hardest_in_batch_reward(scores: Tensor, same_image: Tensor, margin: float) -> Tensor:
    """R_B, CS-GD eq. 5. ``scores[i, j]`` is s(the image of caption i, caption j)."""
    others = scores.masked_fill(same_image, -torch.inf)
    other_caption = hardest_image_reward(scores.diagonal(), others.amax(1), margin)
    other_image = hardest_image_reward(scores.diagonal(), others.amax(0), margin)
    return other_caption + other_image


@dataclass(frozen=True)
class GlobalDiscriminative(Reward):
    listener: Listener
    image_vectors: Tensor  # of every training image
    hardest_images: Ints  # I_g of every training image
    r_h: float
    r_b: float
    margin: float

    @classmethod
    def for_training(cls, training: "Losses") -> Self:
        listener, features = training.data.listener(), training.data.features_of("train")
        ids, csgd = list(features.keys), training.config.csgd
        hardest = nearest(ids, feature_closeness(features), 1, "distance").rows(ids)[:, 0]
        images = listener.embed_images(features)
        return cls(listener, images, hardest, csgd.r_h, csgd.r_b, csgd.margin)

    @torch.no_grad()
    def __call__(self, generated: Generated) -> Floats:
        """CS-GD eq. 6, with a weight on each part."""
        # R_B looks through the whole batch, so it needs the other processes' captions too.
        pairs = zip(generated.images.tolist(), generated.sentences, strict=True)
        batch = processes.gathered([(processes.rank(), *pair) for pair in pairs])
        ranks, rows, sentences = zip(*batch, strict=True)
        device = self.image_vectors.device
        with torch.autocast(device.type, enabled=False):
            captions = self.listener.sentence_vectors(sentences)
            images = torch.tensor(rows, device=device)
            scores = self.image_vectors[images] @ captions.T
        hardest = (self.image_vectors[self.hardest_images[list(rows)]] * captions).sum(-1)
        reward = self.r_h * hardest_image_reward(scores.diagonal(), hardest, self.margin)
        reward += self.r_b * hardest_in_batch_reward(scores, images[:, None] == images, self.margin)
        return np.asarray(reward[:, None].cpu(), np.float64)[np.equal(ranks, processes.rank())]
