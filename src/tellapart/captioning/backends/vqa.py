"""BLIP for questions: a small model that writes no captions, and so confirms none of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from tellapart.captioning.backends.chat import Question, Request
from tellapart.captioning.backends.vision import Tower
from tellapart.core.errors import ModelError
from tellapart.models.batches import Job
from tellapart.models.onednn import attention
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import VisionLanguageModel

QUESTIONING = Job("answering", on_cpu=32, on_gpu=256)  # questions about one image


def is_vqa(source: ModelRef) -> bool:
    architectures = source.read_json("config.json").get("architectures") or ()
    return "BlipForQuestionAnswering" in architectures


class Blip(VisionLanguageModel):
    auto_class = "AutoModelForVisualQuestionAnswering"

    @cached_property
    def model(self) -> Any:
        return fuse_attention(super().model)

    def embeddings_of(self, pixels: Tensor) -> Tensor:
        """Rounded, which halves their room in the cache."""
        output: Tensor = self.model.vision_model(pixels.to(self.device, self.model.dtype))[0]
        return output.half()

    @torch.no_grad()
    def answered(self, embeddings: Tensor, questions: Sequence[str]) -> list[float]:
        """``embeddings`` are a batch of one image, so all questions share its keys and values."""
        model, tokenizer = self.model, self.processor.tokenizer
        asked = tokenizer(
            list(questions),
            padding=True,
            truncation=True,
            split_special_tokens=True,
            return_tensors="pt",
        ).to(self.device)
        image = embeddings.to(self.device, model.dtype)
        states = model.text_encoder(
            asked.input_ids, asked.attention_mask, encoder_hidden_states=image
        )[0]
        logits = model.text_decoder(
            asked.input_ids.new_full((len(questions), 1), model.decoder_start_token_id),
            encoder_hidden_states=states,
            encoder_attention_mask=asked.attention_mask,
        ).logits[:, 0]
        yes, no = tokenizer.convert_tokens_to_ids(["yes", "no"])
        odds: list[float] = (logits[:, yes].float() - logits[:, no].float()).tolist()
        return odds


def fuse_attention(model: Any) -> Any:
    for layer in model.vision_model.encoder.layers:
        layer.self_attn.forward = partial(_fused_attention, layer.self_attn)
    for layer in *model.text_encoder.encoder.layer, *model.text_decoder.bert.encoder.layer:
        layer.crossattention.self.forward = partial(_cross_attention, layer.crossattention.self)
    return model


def _fused_attention(layer: Any, hidden_states: Tensor, **_: object) -> tuple[Tensor, None]:
    parts = layer.qkv(hidden_states).chunk(3, -1)
    return layer.projection(_attended(parts, layer.num_heads)), None


def _cross_attention(
    layer: Any, states: Tensor, attention_mask: Tensor, encoder_hidden_states: Tensor, **_: object
) -> tuple[Tensor, None]:
    """transformers' own copies the image for each question, and ignores the padding's mask."""
    source = encoder_hidden_states
    parts = layer.query(states).view(len(source), -1, states.shape[-1]), layer.key(source)
    heard = _attended((*parts, layer.value(source)), layer.num_attention_heads, attention_mask)
    return heard.view_as(states), None


def _attended(parts: Sequence[Tensor], heads: int, mask: Tensor | None = None) -> Tensor:
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    return attention(query, key, value, mask).transpose(1, 2).flatten(2)


@dataclass(frozen=True)
class VqaModel:
    pretrained: Blip
    tower: Tower

    answers = True

    def write(self, requests: Sequence[Request]) -> Iterator[Mapping[Request, list[str]]]:
        raise ModelError(f"{self.pretrained.source.name} only answers questions.")

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        image_of = attrgetter("image")
        self.tower.prepare(map(image_of, questions))
        for _, own in groupby(sorted(questions), image_of):
            yield from self.pretrained.batcher.run(QUESTIONING, own, self._answered, image_of)

    def _answered(self, batch: Sequence[Question]) -> dict[Question, float]:
        with self.pretrained.source.running():
            image = self.tower.embeddings([batch[0].image])
            odds = self.pretrained.answered(image, [question.text for question in batch])
        return dict(zip(batch, odds, strict=True))
