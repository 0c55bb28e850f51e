"""The hinge loss that trains a listener."""

from torch import Tensor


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
