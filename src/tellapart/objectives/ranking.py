"""The losses that train a listener."""

import torch
from torch import Tensor

TEMPERATURE = 0.07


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
