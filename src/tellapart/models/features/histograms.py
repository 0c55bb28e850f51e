"""The built-in encoder: histograms of colour and edge direction. It has no weights to fetch."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

SIDE = 96
COLOUR_LEVELS = 4
DIRECTIONS = 8


def small_pixels(image: Image.Image) -> Tensor:
    return torch.tensor(np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BOX))) / 256


def histogram_features(pixels: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """Pooled (images, width) and regions (images, grid * grid, width + grid * grid)."""
    votes = torch.cat([_colour_votes(pixels), _edge_votes(pixels)], dim=-1).permute(0, 3, 1, 2)
    # The square root lets a small object count beside a large background.
    cells = functional.adaptive_avg_pool2d(votes, grid).flatten(2).transpose(1, 2).sqrt()
    places = torch.eye(grid * grid).expand(len(pixels), -1, -1)
    return votes.mean((2, 3)).sqrt(), torch.cat([cells, places], dim=-1)


def _colour_votes(pixels: Tensor) -> Tensor:
    red, green, blue = (pixels * COLOUR_LEVELS).long().unbind(-1)
    colour = (red * COLOUR_LEVELS + green) * COLOUR_LEVELS + blue
    return functional.one_hot(colour, COLOUR_LEVELS**3).float()


def _edge_votes(pixels: Tensor) -> Tensor:
    down, across = torch.gradient(pixels.mean(-1), dim=(1, 2))
    direction = (torch.atan2(down, across) / math.pi * DIRECTIONS).round().long() % DIRECTIONS
    return functional.one_hot(direction, DIRECTIONS) * torch.hypot(down, across)[..., None]
