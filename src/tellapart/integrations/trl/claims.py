"""The reward for true sentences: the checks of `caption`, on each sentence of a completion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tellapart.core.config import CAPTION_MODEL, CHECKER
from tellapart.core.errors import ModelError, needing_models
from tellapart.integrations.trl.columns import Completion, key_of, pictures_in, text_of
from tellapart.integrations.trl.fluency import FluencyReward
from tellapart.integrations.trl.pickling import PicklesWithoutModel
from tellapart.text.sentences import FRAMING, content_words, is_a_list, sentences, stutters

if TYPE_CHECKING:
    from tellapart.captioning.backends.local import LocalModel

# For the sum of the two models' log-odds, set on PhotoBook's tuning groups. `caption`'s confidence
# would not do: it doubts a sentence for its length, and so would teach a model to say less.
EVEN_ODDS, SPREAD = 3.0, 2.0
FULL_SENTENCE = 5  # new content words, from which a sentence earns in full
FALSE_COST = 1.5  # times what a true sentence earns
HALF_WAY = 2.0  # so many true sentences earn a half


@dataclass
class ClaimReward(PicklesWithoutModel):
    """From -1 to 1: how much that is true a completion says of the column ``image``.

    ``model`` and ``checker`` are asked about each sentence. It needs no references.
    """

    model: str = CAPTION_MODEL
    image: str = "image"
    device: str = "auto"
    checker: str = field(default=CHECKER, kw_only=True)

    def __post_init__(self) -> None:
        self.__name__ = "claims"

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        with needing_models():
            from tellapart.captioning.checks import Checker, probability

        pictures = pictures_in(columns, self.image)
        keys = list(map(key_of, pictures))
        # Nothing is stored: a policy seldom writes the same sentence twice.
        asked = [model.uncached(dict(zip(keys, pictures, strict=True))) for model in self._models]
        for name, replies in zip((self.checker, self.model), asked, strict=True):
            if not replies.model.answers:
                raise ModelError(f"{name} answers no questions, so it cannot check sentences.")
        said = [(key, sentences(text_of(one))) for key, one in zip(keys, completions, strict=True)]
        pairs = [(key, sentence) for key, own in said for sentence in own]
        first, second = (Checker(replies).second_opinion(pairs) for replies in asked)

        def truth(key: str, sentence: str) -> float:
            """A checker says yes to true keywords too, so what is no sentence is doubted."""
            odds = (first[key, sentence] + second[key, sentence] - EVEN_ODDS) / SPREAD
            return probability(odds) * (1 + self._fluency([sentence])[0]) ** 2

        return [value([(one, truth(key, one)) for one in own]) for key, own in said]

    @cached_property
    def _fluency(self) -> FluencyReward:
        return FluencyReward(device=self.device)

    @cached_property
    def _models(self) -> "list[LocalModel]":
        with needing_models():
            from tellapart.captioning.backends.local import LocalModel
            from tellapart.captioning.options import CaptionOptions
            from tellapart.models.devices import choose_device
            from tellapart.models.pretrained.hub import ModelRef

        options, device = CaptionOptions(), choose_device(self.device)
        return [LocalModel(ModelRef.find(n), options, device) for n in (self.checker, self.model)]


def value(checked: Sequence[tuple[str, float]]) -> float:
    """From each sentence with its confidence. Saying nothing gets the lowest value."""
    said: frozenset[str] = frozenset()
    net = 0.0
    for sentence, confidence in checked:
        words = content_words(sentence) - FRAMING  # "In this picture we see" is always true
        is_padding = stutters(sentence) or is_a_list(sentence)
        news = 0 if is_padding else min(len(words - said) / FULL_SENTENCE, 1)
        net += news * confidence - FALSE_COST * (1 - confidence)
        said |= words
    return net / (abs(net) + HALF_WAY) if said else -1.0
