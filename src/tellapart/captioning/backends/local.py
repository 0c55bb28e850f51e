"""A pretrained model that runs here, as whichever kind of `ChatModel` is fastest for it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image

from tellapart.captioning.backends.chat import ChatModel
from tellapart.captioning.backends.generating import GeneratingModel
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.replies import IMAGES_PER_LOT, Replies
from tellapart.captioning.backends.vision import CachedTower, LiveTower, Tower
from tellapart.captioning.backends.vqa import Blip, VqaModel, is_vqa
from tellapart.captioning.options import MAX_SIDE, CaptionOptions
from tellapart.core.config import PROMPT
from tellapart.models.captioners.pretrained import LoraCaptioner
from tellapart.models.pretrained.families import check_writes_captions
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import (
    VisionLanguageModel,
    captioning_precision,
    is_prefix_cached,
)
from tellapart.models.pretrained.packing import frozen_precision

IMAGES_PER_GPU_LOT = 64


@dataclass(frozen=True)
class LocalModel:
    """Its weights load on first use."""

    source: ModelRef
    options: CaptionOptions
    device: torch.device
    adapter: LoraCaptioner | None = None

    def __post_init__(self) -> None:
        if not is_vqa(self.source):
            check_writes_captions(self.source)

    @cached_property
    def pretrained(self) -> VisionLanguageModel:
        source, device = self.source, self.device
        precision = captioning_precision(source, asked := self.options.precision or "auto", device)
        if precision == "float32" and not self.adapter:
            precision = frozen_precision(source.name, asked, device)
        if is_vqa(source):
            return Blip(source, device, precision, packed=True)
        pretrained = VisionLanguageModel(source, device, precision, is_prefix_cached(source))
        if self.adapter:
            pretrained.model = self.adapter.eval().model
        return pretrained

    def base(self) -> "LocalModel":
        """An adapter has learnt to caption, and may have forgotten how to answer."""
        return replace(self, adapter=None)

    def replies(self, paths: Mapping[str, Path], keys: Mapping[str, str]) -> Replies:
        model = self._chat_model(paths, keys, CachedTower(self.pretrained, paths, keys))
        name = model.identity if isinstance(model, GeneratingModel) else self._weights()
        lot = IMAGES_PER_LOT if self.device.type == "cpu" else IMAGES_PER_GPU_LOT
        return Replies(model, name, keys, lot, self.options.refresh)

    def uncached(self, pictures: Mapping[str, Image.Image]) -> Replies:
        """For pictures in memory, by a hash of their pixels."""
        keys = {key: key for key in pictures}
        tower = LiveTower(self.pretrained, pictures)
        return Replies(self._chat_model(pictures, keys, tower), None, keys)

    def _chat_model(
        self, pictures: Mapping[str, Path | Image.Image], keys: Mapping[str, str], tower: Tower
    ) -> ChatModel:
        model, options = self.pretrained, self.options
        if isinstance(model, Blip):
            return VqaModel(model, tower)
        if self.adapter or model.answers_in_batches:
            return PrefixCachedModel(model, tower, keys, options.prompt or PROMPT)
        return GeneratingModel(model, pictures, keys, options.max_side or MAX_SIDE, options.prompt)

    def _weights(self) -> str:
        weights = hashlib.sha256(f"{self.source.revision} {self.pretrained.precision}".encode())
        for weight in self.adapter.weights().values() if self.adapter else ():
            weights.update(weight.cpu().numpy().tobytes())
        return weights.hexdigest()
