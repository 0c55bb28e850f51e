"""One update of the weights from one batch, shared out over the processes."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from tellapart.captioners.base import Captioner
from tellapart.compute import processes
from tellapart.compute.devices import in_precision
from tellapart.compute.randomness import seeded
from tellapart.features.images import Features
from tellapart.ngrams.ragged import Ints
from tellapart.objectives.base import Batch, Objective

Objectives = Sequence[tuple[float, Objective]]


def build_optimizer(model: nn.Module, weight_decay: float) -> torch.optim.Optimizer:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in trained if weight.ndim > 1], "weight_decay": weight_decay},
        {"params": [weight for weight in trained if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def backpropagate(
    model: Captioner,
    objectives: Objectives,
    features: Features,
    rows: Ints,
    seed: int,
    precision: str,
) -> float:
    """The loss of the whole batch (DCR eq. 5). Every process ends with its whole gradient."""
    # With too few images to go round, each process takes them all and counts for less.
    is_short = len(rows) < processes.count()
    scale = 1 / processes.count() if is_short else 1.0
    with processes.alone() if is_short else nullcontext():
        own = np.array(processes.share(rows.tolist()))
        batch = Batch(own, features.batch(own), seed)
        with seeded(seed, "dropout", processes.rank()), in_precision(precision, features.device):
            losses = [scale * weight * part(model, batch) for weight, part in objectives]
    loss = torch.stack(losses).sum()
    loss.backward()
    if processes.count() > 1:
        _sum_gradients([weight.grad for weight in model.parameters() if weight.grad is not None])
    return processes.summed(loss.detach()).item()


def descend(optimizer: torch.optim.Optimizer, learning_rate: float, clip: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    nn.utils.clip_grad_value_(weights, clip)
    optimizer.step()
    optimizer.zero_grad()


def _sum_gradients(gradients: Sequence[Tensor]) -> None:
    total = processes.summed(torch.cat([gradient.flatten() for gradient in gradients]))
    for gradient, part in zip(gradients, total.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(part.view_as(gradient))
