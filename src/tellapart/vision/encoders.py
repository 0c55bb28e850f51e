"""Encoders turn an image into one pooled feature and a small grid of regions."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from tellapart.errors import ModelError
from tellapart.storage import cache_folder
from tellapart.vision import histograms
from tellapart.vision.hub import Pretrained
from tellapart.vision.store import ImageFeatures

BUILTIN = "builtin"
IMPORTED = "imported"  # features from a file, with no encoder to run


@dataclass(frozen=True)
class EncoderSpec:
    """All that decides an image's features. A model folder stores it."""

    name: str
    revision: str
    grid: int
    preprocessing: dict[str, Any]

    @classmethod
    def find(cls, name: str, grid: int) -> "EncoderSpec":
        if name == BUILTIN:
            return cls(name, "1", grid, {"size": histograms.SIDE})
        source = Pretrained.find(name)
        return cls(source.name, source.revision, grid, source.read_json("preprocessor_config.json"))

    @property
    def store_folder(self) -> Path:
        digest = hashlib.sha256(f"{self.name} {self.revision} {self.grid}".encode()).hexdigest()
        return cache_folder() / "features" / f"{Path(self.name).name}-{digest[:12]}"


class Encoder:
    """Loads its weights on first use, so that cached features cost nothing."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self.spec = spec
        self._device = device
        self._source = Pretrained(spec.name, spec.revision)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Image.Image]) -> list[ImageFeatures]:
        if self.spec.name == BUILTIN:
            pooled, regions = histograms.histogram_features(images, self.spec.grid)
        else:
            pooled, regions = self._pretrained_features(images)
        pairs = zip(pooled.half().cpu().numpy(), regions.half().cpu().numpy(), strict=True)
        return [ImageFeatures(*pair) for pair in pairs]

    @cached_property
    def _model(self) -> Any:
        return self._source.load_model().to(self._device)

    @cached_property
    def _processor(self) -> Any:
        return self._source.load("AutoImageProcessor")

    def _pretrained_features(self, images: Sequence[Image.Image]) -> tuple[Tensor, Tensor]:
        if self._model.main_input_name != "pixel_values" and not self._has_text_tower:
            raise ModelError(
                f"{self.spec.name} is not an image encoder. Use a vision backbone such as "
                "facebook/dinov2-small, or a CLIP-like model."
            )
        # The layout is stated because the processor guesses wrong for images 1 or 3 pixels high.
        inputs = self._processor(
            images=list(images), return_tensors="pt", input_data_format="channels_first"
        )
        pixels = inputs["pixel_values"].to(self._device)
        if self._has_text_tower:
            output = self._model.get_image_features(pixel_values=pixels)
            feature_map = _as_feature_map(output.last_hidden_state)
            pooled = output.pooler_output
        else:
            # Not the pooler: many backbones are published without its weights.
            feature_map = _as_feature_map(self._model(pixel_values=pixels).last_hidden_state)
            pooled = feature_map.mean((2, 3))
        # On the CPU because MPS pools only by whole factors.
        cells = functional.adaptive_avg_pool2d(feature_map.cpu(), self.spec.grid)
        return pooled, cells.flatten(2).transpose(1, 2).contiguous()

    @property
    def _has_text_tower(self) -> bool:
        return hasattr(self._model, "get_text_features")


def _as_feature_map(states: Tensor) -> Tensor:
    """(images, width, rows, columns), from a convolutional map or a transformer's tokens."""
    if states.ndim == 4:
        return states
    side = math.isqrt(states.shape[1])
    patches = states[:, -side * side :]  # class and register tokens come first
    return patches.transpose(1, 2).reshape(len(states), -1, side, side)
