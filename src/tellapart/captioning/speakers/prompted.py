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
from tellapart.captioning.speakers.drafts import Drafts
from tellapart.compute import processes
from tellapart.data.images import load_image
from tellapart.decoding.contrast import Contrast
from tellapart.decoding.sampling import MinP, UnfinishedOnly
from tellapart.decoding.search import greedy, sample
from tellapart.features.encoders import EncoderSpec
from tellapart.features.images import encode_images
from tellapart.pretrained.language import VisionLanguageModel
from tellapart.text.sentences import (
    first_sentence,
    has_whole_sentence,
    shortened,
    speaks_of_the_picture,
)

SAMPLES = 12
MIN_P = 0.1
CONTRAST = 1.5


def token_limit(max_words: int) -> int:
    return max_words * 3 // 2 + 10  # with room for a lead-in, which is cut off


class Decoding(NamedTuple):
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
    def decodings(self, image: str, look_alikes: Sequence[str]) -> list[Decoding]:
        """The decodings that give varied candidates."""

    @abstractmethod
    def writer(self, decodings: Sequence[Decoding]) -> Callable[[Decoding], list[str]]:
        """Get ready for these decodings."""

    @property
    def max_tokens(self) -> int:
        return token_limit(self.max_words)

    def seed(self, image: str) -> int:
        """By content, so that neither its name nor its folder changes an image's samples."""
        return int(self.keys[image][:15], 16)

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        decodings = {
            image: self.decodings(image, others) if varied else [Decoding(image)]
            for image, others in look_alikes.items()
        }
        every = [decoding for own in decodings.values() for decoding in own]
        rows = [row for row, decoding in enumerate(every) if not self._drafts(decoding).exist()]
        processes.fill_in(rows, lambda own: self._store([every[row] for row in own]))
        return {
            image: self._captions(
                [text for decoding in own for text in self._drafts(decoding).read()]
            )
            for image, own in decodings.items()
        }

    def _store(self, decodings: Sequence[Decoding]) -> None:
        write = self.writer(decodings)
        with progress.task("Writing captions", len(decodings)) as advance:
            for decoding in decodings:
                self._drafts(decoding).write(write(decoding))
                advance(1)

    def _drafts(self, decoding: Decoding) -> Drafts:
        images = [self.keys[image] for image in (decoding.image, *decoding.against)]
        settings = self.prompt, self.max_tokens, decoding.samples, MIN_P, CONTRAST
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

    def decodings(self, image: str, look_alikes: Sequence[str]) -> list[Decoding]:
        contrast = [Decoding(image, against=tuple(look_alikes))] if look_alikes else []
        return [Decoding(image, SAMPLES), *contrast]

    def writer(self, decodings: Sequence[Decoding]) -> Callable[[Decoding], list[str]]:
        paths = {image: self.paths[image] for d in decodings for image in (d.image, *d.against)}
        with processes.alone():  # each process has its own share
            features = encode_images(paths, self.encoder, self.device)

        @lru_cache(maxsize=16)
        @torch.no_grad()
        def memory_of(image: str) -> Memory:
            return self._captioner.encode(features.of([image]))

        def write(decoding: Decoding) -> list[str]:
            group = zip(*map(memory_of, (decoding.image, *decoding.against)), strict=True)
            return list(self._texts(self._decode(decoding, tuple(map(torch.cat, group)))))

        return write

    @cached_property
    def _captioner(self) -> PretrainedCaptioner:
        return self.load().eval()

    def _decode(self, decoding: Decoding, memory: Memory) -> Tensor:
        if decoding.against:
            contrast = Contrast(self._captioner, 1 + len(decoding.against), CONTRAST)
            return greedy(contrast, memory, self.max_tokens, self._has_sentence).tokens
        if not decoding.samples:
            return greedy(self._captioner, memory, self.max_tokens, self._has_sentence).tokens
        random = np.random.default_rng(self.seed(decoding.image))
        noise = random.random((1, decoding.samples + 1, self.max_tokens))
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

    def decodings(self, image: str, look_alikes: Sequence[str]) -> list[Decoding]:
        return [Decoding(image, SAMPLES)]

    def writer(self, decodings: Sequence[Decoding]) -> Callable[[Decoding], list[str]]:
        return self._write

    def _write(self, decoding: Decoding) -> list[str]:
        image, ask = load_image(self.paths[decoding.image]), (self.prompt, self.max_tokens)
        texts = self.pretrained.generate(image, *ask, do_sample=False)
        if decoding.samples:
            sampling: dict[str, Any] = {
                "min_p": MIN_P,
                "temperature": 1.0,
                "top_k": 0,
                "top_p": 1.0,
            }
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(self.seed(decoding.image))
                texts += self.pretrained.generate(
                    image, *ask, do_sample=True, num_return_sequences=decoding.samples, **sampling
                )
        return texts
