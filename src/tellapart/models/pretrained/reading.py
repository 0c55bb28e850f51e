"""The language half of a stepwise model, on a batch of images with texts of any lengths.

A row is an image's keys and values, and then a tree of tokens, padded at its end. Each row has
its own mask and positions, so none depends on the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from tellapart.models.pretrained.decoder import CachedDecoder, as_cache
from tellapart.models.pretrained.language import VisionLanguageModel, log_odds
from tellapart.text.vocabulary import FIRST_WORD

ImageCache = tuple[Tensor, ...]  # each layer's keys and values, up to the end of one image
Tokens = Sequence[int]

PROMPTS_KEPT = 4096


class Tree(NamedTuple):
    """Each token once, for all the sequences that start alike."""

    tokens: list[int]
    parents: list[int]  # -1 for a first token
    ends: list[int]  # of each sequence

    @classmethod
    def of(cls, sequences: Sequence[Tokens]) -> "Tree":
        places: dict[tuple[int, int], int] = {}
        ends = []
        for sequence in sequences:
            place = -1
            for token in sequence:
                place = places.setdefault((place, token), len(places))
            ends.append(place)
        return cls([token for _, token in places], [parent for parent, _ in places], ends)


class Reader:
    def __init__(self, pretrained: VisionLanguageModel, prompt: str) -> None:
        """``prompt`` is any that the model will get: what comes before it is the same for all."""
        self.pretrained, self.model = pretrained, pretrained.model
        self._decoder = CachedDecoder(pretrained)
        self.codec = self._decoder.codec
        self.prompt_tokens = lru_cache(PROMPTS_KEPT)(self._prompt_tokens)
        whole = pretrained.inputs(Image.new("RGB", (64, 64)), prompt)["input_ids"][0]
        self._image = whole[: -len(self.prompt_tokens(prompt))]

    @property
    def bytes_seen(self) -> int:
        """About what `see` gives for one image: 5.7 MB for the default model in float32."""
        text = self.model.config.get_text_config()
        heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
        width = text.hidden_size // text.num_attention_heads * heads
        numbers = 2 * text.num_hidden_layers * len(self._image) * width
        return int(numbers * self.model.dtype.itemsize)

    @torch.no_grad()
    def see(self, embeddings: Tensor) -> list[ImageCache]:
        """From the tower's output, (images, tokens, width). Any prompt can go on from each."""
        parts = self._decoder.read_images(self._image, embeddings)
        # Copies, since a view would keep the whole batch alive.
        return [tuple(part[row].clone() for part in parts) for row in range(len(embeddings))]

    def question_tree(self, questions: Sequence[str]) -> Tree:
        shared, _ = self.pretrained.yes_and_no
        return Tree.of([[*self.prompt_tokens(question), *shared] for question in questions])

    @torch.no_grad()
    def yes_log_odds(self, seen: Sequence[ImageCache], questions: Sequence[Tree]) -> Tensor:
        """Of the first image's questions, then of the second's, and so on. It takes one pass."""
        states, _ = self._read(seen, questions)
        rows = self.model.get_output_embeddings().weight[self.pretrained.yes_and_no[1]]
        return log_odds(torch.einsum("qw,acw->qac", states.float(), rows.float()))

    def asking(self, prompt: str, opening: Tokens) -> tuple[int, ...]:
        """The tokens after the image, given the codec's tokens that the reply starts with."""
        return *self.prompt_tokens(prompt), *(token - FIRST_WORD for token in opening)

    @torch.no_grad()
    def start(self, seen: Sequence[ImageCache], asked: Sequence[Tokens]) -> "Replying":
        states, cache = self._read(seen, [Tree.of([tokens]) for tokens in asked])
        lengths = self._image.new_tensor([[len(self._image) + len(tokens)] for tokens in asked])
        is_read = torch.arange(cache.get_seq_length(), device=lengths.device) < lengths
        return Replying(self._decoder, cache, states, self._mask(is_read[:, None]), lengths)

    def _prompt_tokens(self, prompt: str) -> Tokens:
        """Those that follow the image."""
        text = self.pretrained.chat(self.pretrained.as_text(prompt))
        tokens: list[int] = self.codec.tokenizer.encode(text, add_special_tokens=False)
        return tuple(tokens[tokens.index(self.model.config.image_token_id) + 1 :])

    def _read(self, seen: Sequence[ImageCache], trees: Sequence[Tree]) -> tuple[Tensor, Any]:
        """The model's output at each of the trees' ends, and all keys and values."""
        cache = as_cache([torch.stack(parts) for parts in zip(*seen, strict=True)])
        tokens, follows = (torch.from_numpy(one).to(self._image.device) for one in _padded(trees))
        visible = functional.pad(follows, (len(self._image), 0), value=True)
        states = self._decoder.read(tokens, cache, self._mask(visible), visible.sum(-1) - 1)
        ends = [row * tokens.shape[1] + end for row, tree in enumerate(trees) for end in tree.ends]
        return states.flatten(0, 1)[tokens.new_tensor(ends)], cache

    def _mask(self, visible: Tensor) -> Tensor:
        """(rows, 1, queries, keys), which transformers adds to the scores of attention as it is."""
        mask = torch.zeros_like(visible, dtype=self.model.dtype)
        return mask.masked_fill_(~visible, torch.finfo(mask.dtype).min)[:, None]


@dataclass
class Replying:
    """A batch of replies under way. Its tokens are numbered as `SubwordCodec` numbers them."""

    decoder: CachedDecoder
    cache: Any
    states: Tensor  # (rows, width)
    mask: Tensor
    positions: Tensor  # (rows, 1), of the next tokens

    def logits(self) -> Tensor:
        return self.decoder.logits(self.states)

    def keep(self, rows: Tensor) -> None:
        self.cache.batch_select_indices(rows)
        self.states, self.mask = self.states[rows], self.mask[rows]
        self.positions = self.positions[rows]

    def add(self, tokens: Tensor) -> None:
        self.mask = functional.pad(self.mask, (0, 1))
        ids = tokens[:, None] - FIRST_WORD
        self.states = self.decoder.read(ids, self.cache, self.mask, self.positions)[:, 0]
        self.positions = self.positions + 1


def _padded(trees: Sequence[Tree]) -> tuple[np.ndarray, np.ndarray]:
    """Tokens, (trees, longest), and which of them each follows or is, (trees, longest, longest)."""
    longest = max(len(tree.tokens) for tree in trees)
    tokens = np.zeros((len(trees), longest), np.int64)
    follows = np.tile(np.eye(longest, dtype=bool), (len(trees), 1, 1))
    for row, tree in enumerate(trees):
        tokens[row, : len(tree.tokens)] = tree.tokens
        for place, parent in enumerate(tree.parents):
            if parent >= 0:
                follows[row, place] |= follows[row, parent]
    return tokens, follows
