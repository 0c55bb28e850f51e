"""The Transformer captioner: pre-norm layers, positions on words only, tied word embeddings."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellapart.core.config.schema import ModelConfig
from tellapart.models.captioners.base import Memory, Sizes, State, WordCaptioner
from tellapart.models.captioners.layers import Dropout
from tellapart.models.features.images import ImageBatch
from tellapart.models.onednn import Linear, linear


class Transformer(WordCaptioner):
    def __init__(self, config: ModelConfig, sizes: Sizes) -> None:
        super().__init__(config, sizes)
        self.width = config.width
        self.dropout = Dropout(config.dropout)
        self.project_pooled = Linear(sizes.pooled, config.width)
        self.project_regions = Linear(sizes.region, config.width)
        self.encoder = nn.ModuleList(_encoder_layer(config) for _ in range(config.encoder_layers))
        self.image_norm = nn.LayerNorm(config.width)
        self.embedding = nn.Embedding(sizes.vocabulary, config.width)
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(config.layers))
        self.word_norm = nn.LayerNorm(config.width)
        self.word_bias = nn.Parameter(torch.zeros(sizes.vocabulary))
        nn.init.normal_(self.embedding.weight, std=0.5 / math.sqrt(config.width))

    def encode(self, images: ImageBatch) -> Memory:
        """The mask of the image's tokens, then each layer's keys and values of them."""
        pooled = self.project_pooled(self.dropout(self.standardize_pooled(images.pooled)))
        regions = self.project_regions(self.dropout(self.standardize_regions(images.regions)))
        tokens = torch.cat([pooled[:, None], regions], dim=1)
        mask = functional.pad(images.region_mask, (1, 0), value=True)
        for layer in self.encoder:
            tokens = layer(tokens, src_key_padding_mask=~mask)
        tokens = self.image_norm(tokens)
        return mask[:, None, None], *(layer.read_image(tokens) for layer in self._layers)

    def next_logits(self, state: State, tokens: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        inputs = tokens[..., None]
        logits, history = self._decode(state, inputs, Packing(inputs.shape))
        return logits.unflatten(0, tokens.shape), history

    def forced_logits(self, memory: Memory, inputs: Tensor, mask: Tensor) -> Tensor:
        return self._decode(State(memory), inputs, Packing(mask.shape, mask))[0]

    @property
    def _layers(self) -> list["DecoderLayer"]:
        return list(self.decoder)  # type: ignore[arg-type]

    def _decode(
        self, state: State, inputs: Tensor, packing: "Packing"
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        positions = torch.arange(inputs.shape[-1], device=inputs.device) + state.position
        words = self.embedding(inputs) * math.sqrt(self.width) + _sinusoids(positions, self.width)
        words = self.dropout(packing.pack(words))
        image_mask, *images = state.memory
        history = []
        for index, layer in enumerate(self._layers):
            past = state.history[index] if state.history else None
            words, seen = layer(words, packing, past, images[index], image_mask)
            history.append(seen)
        logits = linear(self.word_norm(words), self.embedding.weight, self.word_bias)
        return logits, tuple(history)


class Packing:
    """Moves between (images, captions, words, width) and the real words alone, (words, width).

    Only attention needs the padded layout; the linear layers, which cost the most, skip padding.
    """

    def __init__(self, shape: torch.Size, mask: Tensor | None = None) -> None:
        self.shape = shape
        self._rows = None if mask is None else mask.flatten().nonzero()[:, 0]

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.reshape(self.shape.numel(), -1)
        return flat if self._rows is None else flat.index_select(0, self._rows)

    def unpack(self, packed: Tensor) -> Tensor:
        if self._rows is not None:
            padded = packed.new_zeros(self.shape.numel(), packed.shape[-1])
            packed = padded.index_copy_(0, self._rows, packed)
        return packed.reshape(*self.shape, -1)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self.heads = config.heads
        self.dropout = Dropout(config.dropout)
        self.words_in = nn.Sequential(nn.LayerNorm(width), Linear(width, 3 * width))
        self.words_out = Linear(width, width)
        self.image_query = nn.Sequential(nn.LayerNorm(width), Linear(width, width))
        self.image_in = Linear(width, 2 * width)
        self.image_out = Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            Linear(width, config.feed_forward),
            nn.ReLU(inplace=True),
            Linear(config.feed_forward, width),
        )

    def read_image(self, tokens: Tensor) -> Tensor:
        """Keys and values, (images, tokens, 2 * width), made once for every word that follows."""
        keys_and_values: Tensor = self.image_in(tokens)
        return keys_and_values

    def forward(
        self,
        words: Tensor,
        packing: Packing,
        past: Tensor | None,
        image: Tensor,
        image_mask: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The new words, and the keys and values of all words so far."""
        width = words.shape[-1]
        by_caption = packing.unpack(self.words_in(words)).flatten(0, 1)
        queries, seen = by_caption.split([width, 2 * width], dim=-1)
        if past is not None:
            seen = torch.cat([past, seen], dim=1)
        context = self._attend(queries, seen, causal=past is None)
        words = words + self.dropout(self.words_out(packing.pack(context)))

        by_image = packing.unpack(self.image_query(words)).flatten(1, 2)
        context = self._attend(by_image, image, image_mask)
        words = words + self.dropout(self.image_out(packing.pack(context)))
        return words + self.dropout(self.feed_forward(words)), seen

    def _attend(
        self, queries: Tensor, source: Tensor, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (queries, *source.chunk(2, dim=-1))
        )
        return attention(query, key, value, mask, causal).transpose(1, 2)


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool
) -> Tensor:
    if not (query.is_cpu and query.dtype == torch.bfloat16):
        return functional.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
    # On sentences this short, torch's bfloat16 kernel for CPUs takes four times as long.
    scores = query @ key.mT / math.sqrt(query.shape[-1])
    if causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if mask is not None:
        scores = scores + torch.where(mask, 0, -torch.inf).to(scores.dtype)
    return scores.softmax(-1) @ value


def _encoder_layer(config: ModelConfig) -> nn.Module:
    layer = nn.TransformerEncoderLayer(
        config.width,
        config.heads,
        config.feed_forward,
        config.dropout,
        batch_first=True,
        norm_first=True,
    )
    layer.linear1.__class__ = layer.linear2.__class__ = Linear
    layer.dropout = layer.dropout1 = layer.dropout2 = Dropout(config.dropout)
    return layer


def _sinusoids(positions: Tensor, width: int) -> Tensor:
    rates = 10_000 ** -(torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)[:, :width]
