"""The checks of `caption`, on pictures that are in memory, by a model that stays loaded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from PIL import Image

from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.captioning.checks import Checker, thresholds_for
from tellapart.captioning.speakers.chat import Question, Request
from tellapart.captioning.speakers.generating import GeneratingModel
from tellapart.captioning.speakers.replies import Replies
from tellapart.compute.devices import choose_device
from tellapart.config import PROMPT
from tellapart.errors import ModelError
from tellapart.features.encoders import processed
from tellapart.features.images import ImageBatch
from tellapart.pretrained.families import check_writes_captions
from tellapart.pretrained.hub import Pretrained
from tellapart.pretrained.language import VisionLanguageModel

QUESTIONS_PER_PASS = 64

Pictures = Mapping[str, Image.Image]  # by a hash of their pixels


class CheckingModel:
    def __init__(self, name: str, device: str) -> None:
        source = Pretrained.find(name)
        check_writes_captions(source)
        self.pretrained = VisionLanguageModel(source, choose_device(device))
        self._thresholds = thresholds_for(source.name)
        self._reads_once = self.pretrained.answers_in_batches
        if not (self._reads_once or GeneratingModel(self.pretrained, {}, {}).follows_prompts):
            raise ModelError(
                f"{name} answers no questions, so it cannot check claims. Use a chat model."
            )

    def checker(self, pictures: Pictures) -> Checker:
        keys = {key: key for key in pictures}
        model = (
            _ReadingOnce(self, pictures)
            if self._reads_once
            else GeneratingModel(self.pretrained, pictures, keys)
        )
        # Unnamed, so nothing is stored: a policy seldom makes the same claims twice.
        return Checker(Replies(model, None, keys), self._thresholds)

    @cached_property
    def captioner(self) -> PretrainedCaptioner:
        return PretrainedCaptioner(self.pretrained, PROMPT).eval()


@dataclass(frozen=True)
class _ReadingOnce:
    """Reads a picture once for all questions. The features of a training set are not stored."""

    model: CheckingModel
    pictures: Pictures

    follows_prompts = True

    def write(self, requests: Sequence[Request]) -> Iterator[Mapping[Request, str]]:
        return iter(())  # a checker only asks

    def answer(self, questions: Sequence[Question]) -> Iterator[Mapping[Question, float]]:
        captioner = self.model.captioner
        for image, group in groupby(sorted(questions), lambda question: question.image):
            with self.model.pretrained.source.running():
                own, seen = list(group), captioner.see(self._features(self.pictures[image]))
                for start in range(0, len(own), QUESTIONS_PER_PASS):
                    some = own[start : start + QUESTIONS_PER_PASS]
                    odds = captioner.yes_log_odds(seen, [question.text for question in some])
                    yield dict(zip(some, odds.tolist(), strict=True))

    def _features(self, picture: Image.Image) -> ImageBatch:
        pretrained = self.model.pretrained
        pixels = processed(pretrained.processor.image_processor, picture)["pixel_values"]
        regions = pretrained.image_embeddings(pixels)[None]
        return ImageBatch(regions.mean(1), regions, regions.new_ones(regions.shape[:2]).bool())
