"""A local model that reads each image once, for all that it then writes and answers."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tellapart.captioners.base import Memory
from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.captioning.speakers.chat import MIN_P, Question, Request
from tellapart.decoding.sampling import Steered, UnfinishedOnly
from tellapart.decoding.search import sample
from tellapart.features.encoders import EncoderSpec
from tellapart.features.images import Features, encode_images
from tellapart.text.sentences import has_whole_sentence

# Both count the keys and values of images: 5.7 MB each for the default model.
BYTES_PER_PASS, BYTES_KEPT = 300_000_000, 600_000_000
FEWEST_PER_PASS, MOST_PER_PASS = 4, 64


@dataclass
class StepwiseModel:
    load: Callable[[], PretrainedCaptioner]
    encoder: EncoderSpec
    paths: Mapping[str, Path]
    keys: Mapping[str, str]
    device: torch.device
    precision: str = "auto"
    _seen: OrderedDict[str, Memory] = field(default_factory=OrderedDict)

    follows_prompts = True

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, str]]:
        """Decoding waits on memory, so it takes many images at once: those of like prompts."""
        features = self._features(request.image for request in requests)
        size = BYTES_PER_PASS // _bytes(self._memory(requests[0].image, features))
        size = min(max(size, FEWEST_PER_PASS), MOST_PER_PASS)

        def shape(request: Request) -> tuple[int, int]:
            return len(self._captioner.prompt_tokens(request.prompt)), request.max_tokens

        for _, group in groupby(sorted(requests, key=shape), shape):
            alike = list(group)
            for rows in np.array_split(range(len(alike)), -(-len(alike) // size)):
                batch = [alike[row] for row in rows]
                yield dict(zip(batch, self._decode(batch, features), strict=True))

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        features = self._features(question.image for question in questions)
        for image, group in groupby(sorted(questions), lambda question: question.image):
            own = list(group)
            for start in range(0, len(own), MOST_PER_PASS):
                batch, memory = own[start : start + MOST_PER_PASS], self._memory(image, features)
                odds = self._captioner.yes_log_odds(memory, [question.text for question in batch])
                yield dict(zip(batch, odds.tolist(), strict=True))

    @cached_property
    def _captioner(self) -> PretrainedCaptioner:
        return self.load().eval()

    def _features(self, images: Iterable[str]) -> Features:
        paths = {image: self.paths[image] for image in images}
        return encode_images(paths, self.encoder, self.device, self.precision)

    def _memory(self, image: str, features: Features) -> Memory:
        memory = self._seen.pop(image, None) or self._captioner.see(features.of([image]))
        while self._seen and len(self._seen) * _bytes(memory) > BYTES_KEPT:
            self._seen.popitem(last=False)
        self._seen[image] = memory
        return memory

    def _decode(self, batch: Sequence[Request], features: Features) -> list[str]:
        codec, limit = self._captioner.codec, batch[0].max_tokens

        def texts(tokens: Tensor) -> list[str]:
            return [codec.decode(row) for row in tokens[:, 0].tolist()]

        def has_said_enough(tokens: Tensor) -> Tensor:
            pairs = zip(batch, texts(tokens), strict=True)
            done = [[request.one_sentence and has_whole_sentence(text)] for request, text in pairs]
            return torch.tensor(done, device=self.device)

        steered = Steered.of(
            UnfinishedOnly(self._captioner),
            [codec.encode(r.opening, limit)[:-1] if r.opening else [] for r in batch],
            [MIN_P if request.draw else 1.0 for request in batch],
            self.device,
        )
        noise = np.stack([np.random.default_rng(r.seed(self.keys)).random(limit) for r in batch])
        memory = self._asked(batch, features)
        return texts(sample(steered, memory, noise[:, None], has_said_enough).tokens)

    def _asked(self, batch: Sequence[Request], features: Features) -> Memory:
        """A row for each request. Samples of one prompt share its reading."""
        asked = list(dict.fromkeys((request.image, request.prompt) for request in batch))
        seen = zip(*(self._memory(image, features) for image, _ in asked), strict=True)
        memory = self._captioner.ask(tuple(map(torch.cat, seen)), [prompt for _, prompt in asked])
        rows = [asked.index((request.image, request.prompt)) for request in batch]
        return tuple(part[rows] for part in memory)


def _bytes(memory: Memory) -> int:
    return sum(part.nbytes for part in memory)
