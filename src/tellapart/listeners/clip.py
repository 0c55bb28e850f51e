"""A CLIP-like model from the hub as a listener. Both towers' outputs are cached."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tellapart import progress
from tellapart.errors import ModelError
from tellapart.listeners.base import ROWS_PER_PASS
from tellapart.storage import cache_folder
from tellapart.vision.encoders import EncoderSpec
from tellapart.vision.features import Features
from tellapart.vision.hub import Pretrained
from tellapart.vision.store import FeatureStore, ImageFeatures

CAPTIONS_PER_SHARD = 256
CAPTIONS_PER_PASS = 16


class ClipLike:
    def __init__(self, name: str, grid: int, device: torch.device) -> None:
        """``grid`` only lets the image cache be shared with a captioner on the same encoder."""
        self._source = Pretrained.find(name)
        description = self._source.read_json("config.json")
        if "text_config" not in description or "vision_config" not in description:
            raise ModelError(
                f"{name} cannot match captions to images. Use a CLIP-like model, such as "
                "google/siglip-base-patch16-224."
            )
        self.is_clip = description.get("model_type") == "clip"
        self.encoder = EncoderSpec.find(name, grid)
        self._device = device

    def embed_images(self, features: Features) -> Tensor:
        """``features`` must come from ``self.encoder``."""
        pooled = torch.cat([batch.pooled for batch in features.batches(ROWS_PER_PASS)])
        return functional.normalize(pooled, dim=-1)

    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        store = FeatureStore(cache_folder() / "texts" / self._source.revision)
        keys = [hashlib.sha256(ascii(text).encode()).hexdigest()[:32] for text in captions]
        missing = {key: text for key, text in zip(keys, captions, strict=True) if key not in store}
        todo = list(missing)
        with progress.task("Encoding captions", len(todo)) as advance:
            for start in range(0, len(todo), CAPTIONS_PER_SHARD):
                shard = todo[start : start + CAPTIONS_PER_SHARD]
                vectors = []
                for first in range(0, len(shard), CAPTIONS_PER_PASS):
                    texts = [missing[key] for key in shard[first : first + CAPTIONS_PER_PASS]]
                    vectors += self._encode(texts)
                    advance(len(texts))
                store.add(shard, vectors)
        pooled = torch.from_numpy(np.stack([store[key].pooled for key in keys]))
        return functional.normalize(pooled.to(self._device).float(), dim=-1)

    @cached_property
    def _towers(self) -> tuple[Any, Any]:
        return self._source.load("AutoTokenizer"), self._source.load_model().to(self._device)

    @torch.inference_mode()
    def _encode(self, texts: list[str]) -> list[ImageFeatures]:
        tokenizer, model = self._towers
        inputs = tokenizer(
            texts,
            # SigLIP reads its last position, so it needs the padding that it was trained with.
            padding=True if self.is_clip else "max_length",
            truncation=True,
            max_length=model.config.text_config.max_position_embeddings,
            return_attention_mask=self.is_clip,
            return_tensors="pt",
        )
        vectors = model.get_text_features(**inputs.to(self._device)).pooler_output
        return [
            ImageFeatures(row, np.zeros((1, 1), np.float16)) for row in vectors.half().cpu().numpy()
        ]
