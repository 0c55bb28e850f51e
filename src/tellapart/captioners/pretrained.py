"""A pretrained vision-language model as a captioner, for the one search loop and the objectives."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor

from tellapart.captioners.base import Captioner, Memory, State
from tellapart.text.codec import SubwordCodec
from tellapart.text.vocabulary import FIRST_WORD
from tellapart.vision.features import ImageBatch
from tellapart.vision.language import VisionLanguageModel


class PretrainedCaptioner(Captioner):
    """Its memory is the keys and values of the prompt, made once for all of an image's captions."""

    captions_per_pass = 32

    def __init__(self, pretrained: VisionLanguageModel, prompt: str) -> None:
        super().__init__()
        self.model = pretrained.model
        self.codec = SubwordCodec(pretrained.processor.tokenizer, _lead(pretrained, prompt))
        self._prompt = pretrained.inputs(Image.new("RGB", (64, 64)), prompt)["input_ids"][0]
        ends = self.model.generation_config.eos_token_id
        ends = self.codec.tokenizer.eos_token_id if ends is None else ends
        self._ends = torch.tensor(ends, device=pretrained.device).flatten()

    def weights(self) -> dict[str, Tensor]:
        return {name: w.detach() for name, w in self.named_parameters() if w.requires_grad}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        for name, weight in self.weights().items():
            weight.copy_(weights[name])

    def encode(self, images: ImageBatch) -> Memory:
        # The prompt's last token is kept back, to stand for the END that starts a caption.
        prompt = self._prompt[:-1].expand(len(images.regions), -1)
        words = self.model.get_input_embeddings()(prompt)
        is_image = (prompt == self.model.config.image_token_id)[..., None]
        return self._read(words.masked_scatter(is_image, images.regions.to(words.dtype)), ())[1]

    def next_logits(self, state: State, tokens: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        past = state.history or _for_each_caption(state.memory, tokens.shape[1])
        hidden, history = self._read(self._embed(tokens[..., None], state.position), past)
        return self._logits(hidden[:, 0]).unflatten(0, tokens.shape), history

    def forced_logits(self, memory: Memory, inputs: Tensor, mask: Tensor) -> Tensor:
        hidden, _ = self._read(self._embed(inputs, 0), _for_each_caption(memory, inputs.shape[1]))
        return self._logits(hidden[mask.flatten(0, 1)])

    def _embed(self, tokens: Tensor, position: int) -> Tensor:
        ids = (tokens.flatten(0, 1) - FIRST_WORD).clamp(min=0)  # what follows END is never used
        if position == 0:
            ids[:, 0] = self._prompt[-1]
        embeddings: Tensor = self.model.get_input_embeddings()(ids)
        return embeddings

    def _read(self, embeddings: Tensor, past: Memory) -> tuple[Tensor, Memory]:
        """The language model's outputs, and each layer's keys and values so far."""
        cache = _as_cache(past)
        output = self.model.get_decoder()(inputs_embeds=embeddings, cache=cache, use_cache=True)
        seen = tuple(part for layer in cache.layers for part in (layer.keys, layer.values))
        return output.last_hidden_state, seen

    def _logits(self, hidden: Tensor) -> Tensor:
        """With END and UNKNOWN in front, as `SubwordCodec` numbers tokens."""
        logits = self.model.get_output_embeddings()(hidden).float()
        end = logits[:, self._ends].amax(-1, keepdim=True)
        words = logits.index_fill(-1, self._ends, -torch.inf)
        return torch.cat([end, torch.full_like(end, -torch.inf), words], dim=-1)


def _for_each_caption(memory: Memory, captions: int) -> Memory:
    return tuple(part.repeat_interleave(captions, dim=0) for part in memory)


def _as_cache(past: Memory) -> Any:
    from transformers import DynamicCache

    cache = DynamicCache()
    for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        # `update` copies what it is given, so it only gets to make the layer.
        cache.update(keys[..., :0, :], values[..., :0, :], index)
        cache.layers[index].keys, cache.layers[index].values = keys, values
    return cache


def _lead(pretrained: VisionLanguageModel, prompt: str) -> str:
    asked, answered = pretrained.chat(prompt), pretrained.chat(prompt, answer="\0")
    return answered[len(asked) : answered.rindex("\0")] if answered.startswith(asked) else ""
