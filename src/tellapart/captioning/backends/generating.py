"""A local model through its own ``generate``. It reads the image for each reply."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image, ImageDraw

from tellapart.captioning.backends.chat import MIN_P, Question, Request
from tellapart.captioning.backends.replies import Asked, Replies
from tellapart.captioning.options import MAX_SIDE
from tellapart.core.errors import warn
from tellapart.data.images import load_image
from tellapart.models.batches import Job
from tellapart.models.decoding.sampling import Guard, PerRowSampler
from tellapart.models.pretrained.families import CAPTIONING_FAMILIES, family_of
from tellapart.models.pretrained.language import Prompt, VisionLanguageModel

VERSION = 1  # raise it when a mend changes replies, so that the old ones are not reused
SQUARE, CIRCLE = "a red square", "a blue circle"
CLEAR_GAP = 2.0  # between their log-odds
GENERATING = Job("writing", on_cpu=4, on_gpu=32)
ASKING = Job("answering", on_cpu=1, on_gpu=32)  # all reading, so one keeps a CPU busy

Done = TypeVar("Done")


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
    def answers(self) -> bool:
        if self.pretrained.captioning:
            return False
        if not (passed := self._tells_shapes_apart()):
            warn(
                f"{self.pretrained.source.name} could not tell a red square from a blue circle by "
                "yes and no, so its answers are not used."
            )
        return passed

    def write(self, requests: Sequence[Request]) -> Iterator[dict[Request, list[str]]]:
        groups: dict[object, list[Request]] = {}
        for request in requests:
            task = self.pretrained.captioning and self._prompt_for(request)
            kind = request.max_tokens, request.draw > 0, _is_guarded(request), task
            groups.setdefault(kind, []).append(request)
        for alike in groups.values():
            yield from self._in_batches(GENERATING, alike, self._written)

    def answer(self, questions: Sequence[Question]) -> Iterator[dict[Question, float]]:
        return self._in_batches(ASKING, sorted(questions), self._answered)

    def _in_batches(
        self, job: Job, asked: Sequence[Asked], work: Callable[[Sequence[Asked]], Done]
    ) -> Iterator[Done]:
        self.pretrained.processor, self.pretrained.model  # noqa: B018 - no picture fails a load
        return self.pretrained.batcher.run(job, asked, work, attrgetter("image"))

    def _written(self, batch: Sequence[Request]) -> dict[Request, list[str]]:
        def options(rows: Sequence[int]) -> dict[str, Any]:
            guard = Guard(self.pretrained.lead_ins if _is_guarded(batch[0]) else ())
            if not batch[0].draw:  # the plain caption keeps the beams of the model's own config
                return {"do_sample": False, "logits_processor": [guard]}
            seeds = [batch[row].seed(self.keys) for row in rows]
            sampler = PerRowSampler.of(seeds, MIN_P, self.pretrained.device)
            return {"do_sample": False, "num_beams": 1, "logits_processor": [guard, sampler]}

        pictures, as_text = self._pictures(batch), self.pretrained.as_text
        prompts = [
            Prompt(pictures[r.image], self._prompt_for(r), as_text(r.opening)) for r in batch
        ]
        texts = self.pretrained.replies(prompts, batch[0].max_tokens, options)
        return {one: [one.opening + text] for one, text in zip(batch, texts, strict=True)}

    def _answered(self, batch: Sequence[Question]) -> dict[Question, float]:
        pictures = self._pictures(batch)
        asked = [Prompt(pictures[image], self.pretrained.as_text(text)) for image, text in batch]
        return dict(zip(batch, self.pretrained.yes_log_odds(asked), strict=True))

    def _prompt_for(self, request: Request) -> str:
        if not (family := self.pretrained.captioning):
            return self.pretrained.as_text(request.prompt)
        # PaliGemma's examples start with the image's marker, which its processor also adds.
        own = self.prompt and self.pretrained.as_text(self.prompt.removeprefix("<image>"))
        return (own or family.usual) if request.one_sentence else family.detailed

    def _pictures(self, batch: Sequence[Request | Question]) -> dict[str, Image.Image]:
        return {image: self._scaled_down(image) for image in {one.image for one in batch}}

    def _scaled_down(self, image: str) -> Image.Image:
        given = self.paths[image]
        picture = given.copy() if isinstance(given, Image.Image) else load_image(given)
        picture.thumbnail((self.max_side, self.max_side))
        return picture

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


def _is_guarded(request: Request) -> bool:
    return request.describes and not request.opening
