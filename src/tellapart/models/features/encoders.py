"""Encoders turn an image into one pooled feature and its regions: a grid, or detected objects."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from tellapart.core.errors import ConfigError, ModelError
from tellapart.core.storage import cache_folder
from tellapart.models.features import histograms
from tellapart.models.features.detector import Detector, find_detector
from tellapart.models.features.store import ImageFeatures
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import VisionLanguageModel, is_prefix_cached
from tellapart.models.pretrained.packing import frozen_precision, pack

BUILTIN = "builtin"
IMPORTED = "imported"  # features from a file, with no encoder to run
OWN_GRID = 0  # the regions are the encoder's own, such as a language model's image embeddings

Pixels = Mapping[str, Tensor]  # all that a processor makes of one image


@dataclass(frozen=True)
class EncoderSpec:
    """Names an image's features. A model folder stores it."""

    name: str
    revision: str
    grid: int
    preprocessing: dict[str, Any]  # for the record; the revision decides it
    detector: str = ""  # if there is one, its boxes are the regions
    detector_revision: str = ""

    @classmethod
    def find(cls, name: str, grid: int) -> "EncoderSpec":
        if name == BUILTIN:
            return cls(name, "1", grid, {"size": histograms.SIDE})
        source = ModelRef.find(name)
        return cls.of(source, OWN_GRID if is_prefix_cached(source) else grid)

    @classmethod
    def of(cls, source: ModelRef, grid: int = OWN_GRID) -> "EncoderSpec":
        return cls(source.name, source.revision, grid, source.image_preprocessing())

    def with_detector(self, name: str) -> "EncoderSpec":
        if self.grid == OWN_GRID:
            raise ConfigError(f"{self.name} makes its own regions, and takes no detector.")
        found = find_detector(name)
        return replace(self, grid=1, detector=found.name, detector_revision=found.revision)

    @property
    def identity(self) -> tuple[object, ...]:
        """All but the name that decides the features."""
        return self.revision, self.grid, *filter(None, [self.detector_revision])

    @property
    def source(self) -> ModelRef:
        return ModelRef(self.name, self.revision)

    @property
    def store_folder(self) -> Path:
        key = " ".join(map(str, [self.name, *self.identity]))
        digest = hashlib.sha256(key.encode()).hexdigest()
        return cache_folder() / "features" / f"{Path(self.name).name}-{digest[:12]}"


class Encoder(Protocol):
    def pixels(self, image: Image.Image) -> Pixels:
        """One image as the model's input. Other threads call this while the model runs."""

    def features(self, pixels: Sequence[Pixels]) -> list[ImageFeatures]: ...


def load_encoder(spec: EncoderSpec, device: torch.device, precision: str = "auto") -> Encoder:
    if spec.detector:
        detector = Detector(ModelRef(spec.detector, spec.detector_revision), device)
        return _Crops(detector, load_encoder(replace(spec, detector=""), device, precision))
    if spec.name == BUILTIN:
        return _Histograms(spec.grid)
    if spec.grid == OWN_GRID:
        return _FrozenTower(spec, device, precision)
    return _Backbone(spec, device, frozen_precision(spec.name, precision, device))


@dataclass(frozen=True)
class _Histograms:
    grid: int

    def pixels(self, image: Image.Image) -> Pixels:
        return {"pixel_values": histograms.small_pixels(image)}

    def features(self, pixels: Sequence[Pixels]) -> list[ImageFeatures]:
        batch = torch.stack([one["pixel_values"] for one in pixels])
        return _in_half_precision(*histograms.histogram_features(batch, self.grid))


@dataclass(frozen=True)
class _Crops:
    """Each box is cut out and encoded as an image, which works with any encoder."""

    detector: Detector
    encoder: Encoder

    def pixels(self, image: Image.Image) -> Pixels:
        return {"rgb": torch.from_numpy(np.array(image))}

    def features(self, pixels: Sequence[Pixels]) -> list[ImageFeatures]:
        return [self._of(Image.fromarray(one["rgb"].numpy())) for one in pixels]

    def _of(self, image: Image.Image) -> ImageFeatures:
        crops = [self.encoder.pixels(image.crop(box)) for box in self.detector.boxes(image)]
        regions = np.stack([crop.pooled for crop in self.encoder.features(crops)])
        return ImageFeatures(regions[0], regions)


class _FrozenTower:
    def __init__(self, spec: EncoderSpec, device: torch.device, precision: str) -> None:
        self._model = VisionLanguageModel(spec.source, device, precision)
        self._processor = self._model.processor.image_processor

    def pixels(self, image: Image.Image) -> Pixels:
        return processed(self._processor, image)

    @torch.inference_mode()
    def features(self, pixels: Sequence[Pixels]) -> list[ImageFeatures]:
        # Not rounded to float16, or decoding could differ from the model's own `generate`.
        embed = self._model.image_embeddings
        embeddings = [embed(one["pixel_values"]).float().cpu().numpy() for one in pixels]
        return [ImageFeatures(regions.mean(0), regions) for regions in embeddings]


class _Backbone:
    def __init__(self, spec: EncoderSpec, device: torch.device, precision: str) -> None:
        self._grid = spec.grid
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        self._model = spec.source.load_model().to(device, dtype)
        self._has_text_tower = hasattr(self._model, "get_text_features")
        if self._model.main_input_name != "pixel_values" and not self._has_text_tower:
            raise ModelError(
                f"{spec.name} is not an image encoder. Use a vision backbone such as "
                "facebook/dinov2-small, or a CLIP-like model."
            )
        pack(self._model, precision, "vision_model")
        # Left to choose, it resizes differently wherever torchvision is installed.
        self._processor = spec.source.load("AutoImageProcessor", backend="pil")

    def pixels(self, image: Image.Image) -> Pixels:
        return processed(self._processor, image)

    @torch.inference_mode()
    def features(self, pixels: Sequence[Pixels]) -> list[ImageFeatures]:
        names = pixels[0] if self._has_text_tower else ["pixel_values"]
        batch = {n: torch.cat([one[n] for one in pixels]).to(self._model.device) for n in names}
        batch["pixel_values"] = batch["pixel_values"].to(self._model.dtype)
        # The maps are pooled on the CPU, because MPS pools only by whole factors.
        if self._has_text_tower:
            output = self._model.get_image_features(**batch)
            maps = _feature_maps(output.last_hidden_state.cpu(), batch.get("spatial_shapes"))
            pooled = output.pooler_output
        else:
            # Not the pooler: many backbones are published without its weights.
            maps = _feature_maps(self._model(**batch).last_hidden_state.cpu())
            pooled = torch.stack([one.mean((1, 2)) for one in maps])
        cells = [functional.adaptive_avg_pool2d(one.float(), self._grid) for one in maps]
        return _in_half_precision(pooled, torch.stack(cells).flatten(2).mT.contiguous())


def processed(processor: Any, image: Image.Image) -> Pixels:
    # The layout is stated because the processor guesses wrong for images 1 or 3 pixels high.
    inputs = processor(images=[image], return_tensors="pt", input_data_format="channels_first")
    return {name: value for name, value in inputs.items() if isinstance(value, Tensor)}


def _in_half_precision(pooled: Tensor, regions: Tensor) -> list[ImageFeatures]:
    pairs = zip(pooled.half().cpu().numpy(), regions.half().cpu().numpy(), strict=True)
    return [ImageFeatures(*pair) for pair in pairs]


def _feature_maps(states: Tensor, shapes: Tensor | None = None) -> list[Tensor]:
    """Each image's (width, rows, columns), from a convolutional map or a transformer's tokens."""
    if states.ndim == 4:
        return list(states)
    if shapes is not None:  # NaFlex: each image has its own rows and columns, and then padding
        return [
            tokens[: rows * columns].T.reshape(-1, rows, columns)
            for tokens, (rows, columns) in zip(states, shapes.tolist(), strict=True)
        ]
    side = math.isqrt(states.shape[1])
    patches = states[:, -side * side :]  # class and register tokens come first
    return list(patches.mT.reshape(len(states), -1, side, side))
