"""Pretrained vision-language models as speakers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tellapart import progress
from tellapart.captioners.base import Memory
from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.compute import processes
from tellapart.data.images import load_image
from tellapart.decoding.contrast import Contrast
from tellapart.decoding.drafts import Drafts
from tellapart.decoding.search import greedy, sample
from tellapart.decoding.truncation import MinP
from tellapart.decoding.unfinished import UnfinishedOnly
from tellapart.text.sentences import (
    first_sentence,
    has_whole_sentence,
    shortened,
    speaks_of_the_picture,
)
from tellapart.vision.encoders import EncoderSpec
from tellapart.vision.features import encode_images
from tellapart.vision.language import VisionLanguageModel

SAMPLES = 12
MIN_P = 0.1
CONTRAST = 1.5


def token_limit(max_words: int) -> int:
    return max_words * 3 // 2 + 10  # with room for a lead-in, which is cut off


class Order(NamedTuple):
    """One decoding of one image."""

    image: str
    samples: int = 0  # beside the greedy caption
    against: tuple[str, ...] = ()


@dataclass
class PromptedSpeaker(ABC):
    weights: object  # names the model's weights in the cache
    prompt: str
    max_words: int
    paths: Mapping[str, Path]
    keys: Mapping[str, str]  # each image's hash

    @abstractmethod
    def orders(self, image: str, look_alikes: Sequence[str]) -> list[Order]:
        """The decodings that give varied candidates."""

    @abstractmethod
    def writer(self, orders: Sequence[Order]) -> Callable[[Order], list[str]]:
        """Get ready for these orders."""

    @property
    def max_tokens(self) -> int:
        return token_limit(self.max_words)

    def seed(self, image: str) -> int:
        """By content, so that neither its name nor its folder changes an image's samples."""
        return int(self.keys[image][:15], 16)

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        orders = {
            image: self.orders(image, others) if varied else [Order(image)]
            for image, others in look_alikes.items()
        }
        every = [order for own in orders.values() for order in own]
        rows = [row for row, order in enumerate(every) if not self._drafts(order).exist()]
        if missing := [every[row] for row in processes.as_the_first_has(rows)]:
            write, own_share = self.writer(missing), processes.share(missing)
            with progress.task("Writing captions", len(own_share)) as advance:
                for order in own_share:
                    self._drafts(order).write(write(order))
                    advance(1)
        processes.wait_for_all()
        return {
            image: self._captions([text for order in own for text in self._drafts(order).read()])
            for image, own in orders.items()
        }

    def _drafts(self, order: Order) -> Drafts:
        images = [self.keys[image] for image in (order.image, *order.against)]
        settings = self.prompt, self.max_tokens, order.samples, MIN_P, CONTRAST
        return Drafts.decided_by(self.weights, settings, images)

    def _captions(self, drafts: Sequence[str]) -> list[str]:
        plain, *others = map(first_sentence, drafts)
        others = [text for text in others if not speaks_of_the_picture(text)]
        # A sentence that the model ended itself reads better than one that was cut.
        whole = [text for text in others if len(text.split()) <= self.max_words]
        kept = [plain, *(whole if len(whole) > len(others) // 2 else others)]
        return list(dict.fromkeys(shortened(text, self.max_words) for text in kept if text)) or [""]


@dataclass
class StepwiseSpeaker(PromptedSpeaker):
    """Reads each image once, and shares its keys and values between all candidates."""

    encoder: EncoderSpec
    device: torch.device
    load: Callable[[], PretrainedCaptioner]

    def orders(self, image: str, look_alikes: Sequence[str]) -> list[Order]:
        contrast = [Order(image, against=tuple(look_alikes))] if look_alikes else []
        return [Order(image, SAMPLES), *contrast]

    def writer(self, orders: Sequence[Order]) -> Callable[[Order], list[str]]:
        paths = {image: self.paths[image] for o in orders for image in (o.image, *o.against)}
        features = encode_images(paths, self.encoder, self.device)

        @lru_cache(maxsize=16)
        @torch.no_grad()
        def memory_of(image: str) -> Memory:
            return self._captioner.encode(features.of([image]))

        def write(order: Order) -> list[str]:
            group = zip(*map(memory_of, (order.image, *order.against)), strict=True)
            return list(self._texts(self._decode(order, tuple(map(torch.cat, group)))))

        return write

    @cached_property
    def _captioner(self) -> PretrainedCaptioner:
        return self.load().eval()

    def _decode(self, order: Order, memory: Memory) -> Tensor:
        if order.against:
            contrast = Contrast(self._captioner, 1 + len(order.against), CONTRAST)
            return greedy(contrast, memory, self.max_tokens, self._has_sentence).tokens
        if not order.samples:
            return greedy(self._captioner, memory, self.max_tokens, self._has_sentence).tokens
        random = np.random.default_rng(self.seed(order.image))
        noise = random.random((1, order.samples + 1, self.max_tokens))
        truncated = UnfinishedOnly(MinP(self._captioner, MIN_P))
        drawn = sample(truncated, memory, noise, self._has_sentence, last_is_greedy=True)
        return drawn.tokens.flip(1)

    def _texts(self, tokens: Tensor) -> Iterator[str]:
        return map(self._captioner.codec.decode, tokens[0].tolist())

    def _has_sentence(self, tokens: Tensor) -> Tensor:
        return torch.tensor([[*map(has_whole_sentence, self._texts(tokens))]], device=self.device)


@dataclass
class GenerateSpeaker(PromptedSpeaker):
    """Any image-text-to-text model, through its own ``generate``."""

    pretrained: VisionLanguageModel

    def orders(self, image: str, look_alikes: Sequence[str]) -> list[Order]:
        return [Order(image, SAMPLES)]

    def writer(self, orders: Sequence[Order]) -> Callable[[Order], list[str]]:
        return self._write

    def _write(self, order: Order) -> list[str]:
        image, ask = load_image(self.paths[order.image]), (self.prompt, self.max_tokens)
        texts = self.pretrained.generate(image, *ask, do_sample=False)
        if order.samples:
            sampling: dict[str, Any] = {
                "min_p": MIN_P,
                "temperature": 1.0,
                "top_k": 0,
                "top_p": 1.0,
            }
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self.seed(order.image))
                texts += self.pretrained.generate(
                    image, *ask, do_sample=True, num_return_sequences=order.samples, **sampling
                )
        return texts
