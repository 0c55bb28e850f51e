"""A CLIP-like model from the hub as a listener. Both towers' outputs are cached."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tellapart.compute.devices import in_precision
from tellapart.errors import ModelError
from tellapart.features.encoders import EncoderSpec
from tellapart.features.images import Features
from tellapart.features.store import Array, VectorStore, fill_store
from tellapart.listeners.base import ROWS_PER_PASS
from tellapart.pretrained.hub import Pretrained
from tellapart.storage import cache_folder

CAPTIONS_PER_PASS = 16


class ClipLike:
    clear_margin = 0.01  # calibrated for SigLIP; see docs/captioning.md

    def __init__(self, name: str, grid: int, device: torch.device, precision: str = "auto") -> None:
        """``grid`` only lets the image cache be shared with a captioner on the same encoder."""
        self._source = Pretrained.find(name)
        description = self._source.read_json("config.json")
        has_towers = "text_config" in description and "vision_config" in description
        if not has_towers or self._source.writes_text():
            raise ModelError(
                f"{name} cannot match captions to images. Use a CLIP-like model, such as "
                "google/siglip-base-patch16-224."
            )
        self.is_clip = description.get("model_type") == "clip"
        self._is_siglip = str(description.get("model_type")).startswith("siglip")
        self.encoder = EncoderSpec.find(name, grid)
        self._device = device
        self._precision = "float32" if precision == "auto" else precision  # scores come from it

    def embed_images(self, features: Features) -> Tensor:
        """``features`` must come from ``self.encoder``."""
        pooled = torch.cat([batch.pooled for batch in features.batches(ROWS_PER_PASS)])
        return functional.normalize(pooled, dim=-1)

    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        keys = [hashlib.sha256(ascii(text).encode()).hexdigest()[:32] for text in captions]
        texts = dict(zip(keys, captions, strict=True))
        fill_store(
            self._texts,
            texts,
            CAPTIONS_PER_PASS,
            lambda passes: (self._encode({key: texts[key] for key in keys}) for keys in passes),
            "Encoding captions",
        )
        vectors = torch.from_numpy(np.stack([self._texts[key] for key in keys]))
        return functional.normalize(vectors.to(self._device).float(), dim=-1)

    def embed_now(self, captions: Sequence[str]) -> Tensor:
        """On the CPU and past the cache, for captions that will not come again."""
        return functional.normalize(self._vectors(captions).cpu(), dim=-1)

    @cached_property
    def _texts(self) -> VectorStore:
        return VectorStore(cache_folder() / "texts" / self._source.revision)

    @cached_property
    def _towers(self) -> tuple[Any, Any]:
        return self._source.load("AutoTokenizer"), self._source.load_model().to(self._device)

    def _encode(self, texts: dict[str, str]) -> dict[str, Array]:
        vectors = self._vectors(list(texts.values())).half().cpu().numpy()
        return dict(zip(texts, vectors, strict=True))

    @torch.inference_mode()
    def _vectors(self, captions: Sequence[str]) -> Tensor:
        tokenizer, model = self._towers
        inputs = tokenizer(
            list(captions),
            # SigLIP reads its last position, so it needs the padding that it was trained with.
            padding="max_length" if self._is_siglip else True,
            truncation=True,
            max_length=model.config.text_config.max_position_embeddings,
            return_attention_mask=not self._is_siglip,
            return_tensors="pt",
        )
        with in_precision(self._precision, self._device):
            vectors: Tensor = model.get_text_features(**inputs.to(self._device)).pooler_output
        return vectors.float()
