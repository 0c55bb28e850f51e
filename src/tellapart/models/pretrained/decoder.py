"""The language half of a vision-language model, which goes on from cached keys and values."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tellapart.models.pretrained.language import VisionLanguageModel
from tellapart.models.pretrained.packing import INT8, Int8Linear
from tellapart.text.codec import SubwordCodec
from tellapart.text.vocabulary import FIRST_WORD


class CachedDecoder:
    """Captioning and fine-tuning both read through this. It takes the model's own token ids."""

    def __init__(self, pretrained: VisionLanguageModel) -> None:
        self.model = pretrained.model
        self.codec = SubwordCodec(pretrained.processor.tokenizer, pretrained.lead)
        head = self.model.get_output_embeddings()
        self._head = Int8Linear(head) if pretrained.precision == INT8 else head
        ends = self.model.generation_config.eos_token_id
        ends = self.codec.tokenizer.eos_token_id if ends is None else ends
        self._ends = torch.tensor(ends, device=pretrained.device).flatten()

    def read_images(self, tokens: Tensor, images: Tensor) -> tuple[Tensor, ...]:
        """Keys and values of one prompt with each of the tower's (images, tokens, width)."""
        tokens, cache = tokens.expand(len(images), -1), as_cache(())
        words = self.model.get_input_embeddings()(tokens)
        is_image = (tokens == self.model.config.image_token_id)[..., None]
        words = words.masked_scatter(is_image, images.to(words.device, words.dtype))
        self.model.get_decoder()(inputs_embeds=words, cache=cache, use_cache=True)
        return keys_and_values(cache)

    def read(
        self, tokens: Tensor, cache: Any, mask: Tensor | None = None, places: Tensor | None = None
    ) -> Tensor:
        """The output at each of (rows, tokens). The cache grows by them."""
        states: Tensor = self.model.get_decoder()(
            inputs_embeds=self.model.get_input_embeddings()(tokens),
            attention_mask=mask,
            position_ids=places,
            cache=cache,
            use_cache=True,
        ).last_hidden_state
        return states

    def logits(self, states: Tensor) -> Tensor:
        """With END and UNKNOWN in front, as `SubwordCodec` numbers tokens."""
        words = self._head(states).float()
        end = words[:, self._ends].amax(-1, keepdim=True)
        before = functional.pad(end, (0, FIRST_WORD - 1), value=-torch.inf)
        return torch.cat([before, words.index_fill_(-1, self._ends, -torch.inf)], -1)


def as_cache(past: Sequence[Tensor]) -> Any:
    """From the first layer's keys, its values, the second layer's keys, and so on."""
    from transformers import DynamicCache

    cache = DynamicCache()
    for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        # `update` copies what it is given, so it only gets to make the layer.
        cache.update(keys[..., :0, :], values[..., :0, :], index)
        cache.layers[index].keys, cache.layers[index].values = keys, values
    return cache


def keys_and_values(cache: Any) -> tuple[Tensor, ...]:
    return tuple(part for layer in cache.layers for part in (layer.keys, layer.values))
