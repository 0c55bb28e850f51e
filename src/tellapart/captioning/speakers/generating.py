"""Any image-text-to-text model, through its own ``generate``. It reads the image for each reply."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from tellapart.captioning.speakers.chat import MIN_P, Question, Request
from tellapart.data.images import load_image
from tellapart.pretrained.language import VisionLanguageModel

SAMPLING = {"do_sample": True, "min_p": MIN_P, "temperature": 1.0, "top_k": 0, "top_p": 1.0}


@dataclass(frozen=True)
class GeneratingModel:
    pretrained: VisionLanguageModel
    paths: Mapping[str, Path]
    keys: Mapping[str, str]

    @property
    def follows_prompts(self) -> bool:
        return self.pretrained.has_chat_template

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, str]]:
        for request in requests:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(request.seed(self.keys))
                (text,) = self.pretrained.generate(
                    load_image(self.paths[request.image]),
                    self.pretrained.as_text(request.prompt),
                    request.max_tokens,
                    self.pretrained.as_text(request.opening),
                    **(SAMPLING if request.draw else {"do_sample": False}),
                )
            yield {request: request.opening + text}

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        for question in questions:
            image = load_image(self.paths[question.image])
            text = self.pretrained.as_text(question.text)
            yield {question: self.pretrained.yes_log_odds(image, text)}
