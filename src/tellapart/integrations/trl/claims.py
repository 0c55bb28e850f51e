"""The reward for checked claims: a vision-language model is asked about each thing that is said."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tellapart.core.config import CAPTION_MODEL
from tellapart.core.errors import needing_models
from tellapart.integrations.trl.columns import Completion, key_of, pictures_in, text_of
from tellapart.integrations.trl.keywords import listed_words
from tellapart.integrations.trl.pickling import PicklesWithoutModel
from tellapart.text import word_classes as english

if TYPE_CHECKING:
    from tellapart.captioning.claims import Claim
    from tellapart.integrations.trl.checking import CheckingModel

HALF_WAY = 8  # so many true words earn a half, and so many faults cost it
FEWEST_WORDS = 3  # below this, the reward falls towards its lowest value

# These are true of any picture.
_EMPTY = {"image", "item", "object", "photo", "photograph", "picture", "place", "scene", "view"}
_EMPTY |= {"area", "color", "colour", "shape", "something", "stuff", "thing", *english.POSITIONS}


@dataclass
class ClaimReward(PicklesWithoutModel):
    """From -1 to 1: how much of what a completion says is true of the column ``image``.

    ``model`` is asked about each claim. It needs no references.
    """

    model: str = CAPTION_MODEL
    image: str = "image"
    device: str = "auto"

    def __post_init__(self) -> None:
        self.__name__ = "claims"

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        with needing_models():
            from tellapart.captioning.claims import Wording

        pictures = pictures_in(columns, self.image)
        keys = list(map(key_of, pictures))
        checker = self._model.checker(dict(zip(keys, pictures, strict=True)))
        said = list(zip(keys, map(Wording.of, map(text_of, completions)), strict=True))
        odds = checker.odds((key, claim) for key, wording in said for claim in wording.claims)
        return [
            _value(
                wording.text,
                [claim for claim in wording.claims if checker.holds(claim, odds[key, claim])],
                checker.denied({key: wording})[key],
            )
            for key, wording in said
        ]

    @cached_property
    def _model(self) -> "CheckingModel":
        with needing_models():
            from tellapart.integrations.trl.checking import CheckingModel

        return CheckingModel(self.model, self.device)


def _value(text: str, holding: "Sequence[Claim]", denied: "Sequence[Claim]") -> float:
    """A word earns once, however many claims hold it. Each word that does not earn dilutes."""
    said = _content(text)
    telling = set(said) - _EMPTY
    true = telling.intersection(_content(" ".join(claim.text for claim in holding)))
    faults = len(denied) + listed_words(text)
    net = len(true) / (len(said) + HALF_WAY) - faults / (faults + HALF_WAY)
    # Saying next to nothing is safe, and would beat a fair caption with one claim denied.
    trust = min(len(telling) / FEWEST_WORDS, 1)
    return trust * net - (1 - trust)


def _content(text: str) -> list[str]:
    """With repeats, and with "dogs" as "dog"."""
    words = (word for word in re.findall(r"\w+", text.casefold()) if word not in english.GRAMMAR)
    return [word.removesuffix("s") if english.is_plural(word) else word for word in words]
