"""A local model through its own ``generate``. It reads the image for each reply."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image, ImageDraw

from tellapart.captioning.checks import CLEAR_GAP
from tellapart.captioning.options import MAX_SIDE
from tellapart.captioning.speakers.chat import MIN_P, Question, Request
from tellapart.captioning.speakers.replies import Replies
from tellapart.data.images import load_image
from tellapart.errors import ModelError, warn
from tellapart.pretrained.families import CAPTIONING_FAMILIES, family_of
from tellapart.pretrained.language import VisionLanguageModel

VERSION = 1  # raise it when a mend changes replies, so that the old ones are not reused
SQUARE, CIRCLE = "a red square", "a blue circle"
# Beams would make all samples alike. The plain caption keeps those of the model's own config.
SAMPLING = {
    "do_sample": True,
    "num_beams": 1,
    "min_p": MIN_P,
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
}


@dataclass(frozen=True)
class GeneratingModel:
    pretrained: VisionLanguageModel
    paths: Mapping[str, Path | Image.Image]
    keys: Mapping[str, str]
    max_side: int = MAX_SIDE
    prompt: str | None = None  # the user's own

    @property
    def identity(self) -> str:
        """All but the picture and the request that decides a reply."""
        source = self.pretrained.source
        prompt = self.prompt if family_of(source) in CAPTIONING_FAMILIES else None
        return repr((source.revision, VERSION, self.max_side, prompt, self.pretrained.precision))

    @cached_property
    def follows_prompts(self) -> bool:
        if self.pretrained.captioning:
            return False
        if not (passed := self._tells_shapes_apart()):
            warn(
                f"{self.pretrained.source.name} could not tell a red square from a blue circle by "
                "yes and no, so its answers are not used."
            )
        return passed

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, str]]:
        for request in requests:
            prompt, opening = self._prompt_for(request), self.pretrained.as_text(request.opening)
            options = SAMPLING if request.draw else {"do_sample": False}
            with self._picture(request.image) as picture, torch.random.fork_rng(devices=[]):
                torch.manual_seed(request.seed(self.keys))
                text = self.pretrained.generate(
                    picture, prompt, request.max_tokens, opening, **options
                )
            yield {request: request.opening + text}

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        for question in questions:
            text = self.pretrained.as_text(question.text)
            with self._picture(question.image) as picture:
                odds = self.pretrained.yes_log_odds(picture, text)
            yield {question: odds}

    def _prompt_for(self, request: Request) -> str:
        if not (family := self.pretrained.captioning):
            return self.pretrained.as_text(request.prompt)
        # PaliGemma's examples start with the image's marker, which its processor also adds.
        own = self.prompt and self.pretrained.as_text(self.prompt.removeprefix("<image>"))
        return (own or family.usual) if request.one_sentence else family.detailed

    @contextmanager
    def _picture(self, image: str) -> Iterator[Image.Image]:
        """Scaled down, and named if the model fails on it."""
        self.pretrained.model  # noqa: B018 - a failure to load is not the picture's
        given = self.paths[image]
        picture = given.copy() if isinstance(given, Image.Image) else load_image(given)
        picture.thumbnail((self.max_side, self.max_side))
        try:
            yield picture
        except ModelError as error:
            raise ModelError(f"{error}\nIt was working on {image}.") from error

    def _tells_shapes_apart(self) -> bool:
        """Any model has logits for yes and no. Those of one that cannot answer are noise."""
        shapes = {name: Image.new("RGB", (256, 256), "white") for name in (SQUARE, CIRCLE)}
        ImageDraw.Draw(shapes[SQUARE]).rectangle((48, 48, 208, 208), "red")
        ImageDraw.Draw(shapes[CIRCLE]).ellipse((48, 48, 208, 208), "blue")
        keys = {name: hashlib.sha256(shape.tobytes()).hexdigest() for name, shape in shapes.items()}
        asked = {(a, b): Question(a, f"Is there {b}?") for a in shapes for b in shapes}
        replies = Replies(replace(self, paths=shapes, keys=keys), self.identity, keys)
        odds = replies.answer(asked.values())
        return all(
            odds[asked[shown, shown]] - odds[asked[other, shown]] >= CLEAR_GAP
            for shown, other in ((SQUARE, CIRCLE), (CIRCLE, SQUARE))
        )
