"""A CLIP-like model from the hub as a listener. Both towers' outputs are cached."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tellapart.core.errors import ModelError
from tellapart.core.storage import cache_folder
from tellapart.models.features.encoders import EncoderSpec
from tellapart.models.features.images import Features
from tellapart.models.features.store import Array, VectorStore, fill_store
from tellapart.models.listeners.base import ROWS_PER_PASS
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.packing import frozen_precision, pack

CAPTIONS_PER_PASS = 16
_BREAKS = re.compile(r"(?<=[.!?])\s|(?<=\u3002)|\n"), re.compile(r"\s")


class ClipLike:
    clear_margin = 0.01  # calibrated for SigLIP; see docs/captioning.md

    def __init__(self, name: str, grid: int, device: torch.device, precision: str = "auto") -> None:
        """``grid`` only lets the image cache be shared with a captioner on the same encoder."""
        self._source = ModelRef.find(name)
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
        self.precision = frozen_precision(self._source.name, precision, device)

    def embed_images(self, features: Features) -> Tensor:
        """``features`` must come from ``self.encoder``."""
        pooled = torch.cat([batch.pooled for batch in features.batches(ROWS_PER_PASS)])
        return functional.normalize(pooled, dim=-1)

    def embed_captions(self, captions: Sequence[str]) -> Tensor:
        return self._in_pieces(captions, self._cached_vectors).to(self._device)

    def embed_now(self, captions: Sequence[str]) -> Tensor:
        """On the CPU and past the cache, for captions that will not come again."""
        return self._in_pieces(captions, self._vectors)

    def _in_pieces(
        self, captions: Sequence[str], vectors_of: Callable[[Sequence[str]], Tensor]
    ) -> Tensor:
        """A caption too long for the text tower is the mean of its pieces, by their lengths."""
        texts = map(str.lower, captions) if self._needs_lower_case else captions
        pieces = [pieces_of(text, self._fits) for text in texts]
        flat = list(chain.from_iterable(pieces))
        weights = torch.tensor([max(1, len(piece)) for piece in flat])
        weighted = functional.normalize(vectors_of(flat).cpu(), dim=-1) * weights[:, None]
        sums = [own.sum(0) for own in weighted.split(list(map(len, pieces)))]
        return functional.normalize(torch.stack(sums), dim=-1)

    def _fits(self, text: str) -> bool:
        return len(self._tokenizer.encode(text, verbose=False)) <= self._most_tokens

    def _cached_vectors(self, texts: Sequence[str]) -> Tensor:
        keys = [hashlib.sha256(ascii(text).encode()).hexdigest()[:32] for text in texts]
        by_key = dict(zip(keys, texts, strict=True))
        fill_store(
            self._texts,
            by_key,
            CAPTIONS_PER_PASS,
            lambda passes: (self._encode({key: by_key[key] for key in keys}) for keys in passes),
            "Encoding captions",
        )
        return torch.from_numpy(np.stack([self._texts[key] for key in keys])).float()

    @cached_property
    def _texts(self) -> VectorStore:
        name = f"{self._source.revision}-{self.precision}".removesuffix("-float32")
        return VectorStore(cache_folder() / "texts" / name)

    @cached_property
    def _tokenizer(self) -> Any:
        return self._source.load("AutoTokenizer")

    @cached_property
    def _model(self) -> Any:
        dtype = torch.bfloat16 if self.precision == "bfloat16" else torch.float32
        model = self._source.load_model().to(self._device, dtype)
        pack(model, self.precision, "text_model")
        return model

    @cached_property
    def _most_tokens(self) -> int:
        return int(self._source.load("AutoConfig").text_config.max_position_embeddings)

    @cached_property
    def _needs_lower_case(self) -> bool:
        """Every SigLIP was trained on lower case, but only some of the tokenizers see to it."""
        return self._is_siglip and self._tokenizer.encode("A Mug") != self._tokenizer.encode(
            "a mug"
        )

    def _encode(self, texts: dict[str, str]) -> dict[str, Array]:
        vectors = self._vectors(list(texts.values())).half().cpu().numpy()
        return dict(zip(texts, vectors, strict=True))

    @torch.inference_mode()
    def _vectors(self, captions: Sequence[str]) -> Tensor:
        inputs = self._tokenizer(
            list(captions),
            # SigLIP reads its last position, so it needs the padding that it was trained with.
            padding="max_length" if self._is_siglip else True,
            padding_side="right",
            truncation=True,
            max_length=self._most_tokens,
            return_attention_mask=not self._is_siglip,
            return_tensors="pt",
        )
        output = self._model.get_text_features(**inputs.to(self._device))
        vectors: Tensor = output.pooler_output
        return vectors.float()


def pieces_of(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a text until each piece fits: between sentences, or else words, or else letters."""
    if len(text) <= 1 or fits(text):
        return [text]
    if text != text.strip():
        return pieces_of(text.strip(), fits)
    middle = len(text) // 2
    found = ([m.start() for m in kind.finditer(text, 1, len(text) - 1)] for kind in _BREAKS)
    cut = min(next(filter(None, found), [middle]), key=lambda place: abs(place - middle))
    return [*pieces_of(text[:cut].strip(), fits), *pieces_of(text[cut:].strip(), fits)]
