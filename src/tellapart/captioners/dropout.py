"""Dropout that draws four decisions from each random number.

On a CPU, torch's own spends a tenth of a training step on drawing one number for each.
"""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        kept = min(max(1, round((1 - self.p) * LEVELS)), LEVELS - 1)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        return input * (draws < kept - LEVELS // 2).to(input.dtype) * (LEVELS / kept)
