"""All that captioning needs from a model: that it writes, and that it answers yes or no."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

MIN_P = 0.1  # a sampled token has at least this share of the best one's probability


class Request(NamedTuple):
    """One reply about one image."""

    image: str
    prompt: str
    max_tokens: int
    draw: int = 0  # 0 is the likeliest reply, and each other number a sample of its own
    opening: str = ""  # the reply starts with these words, if the model can be made to
    one_sentence: bool = True  # what follows the first sentence may be left unwritten
    describes: bool = False  # it is to be a caption, with no lead-in
    candidates: int = 1  # wanted of a model that can give several in one reply

    def seed(self, keys: Mapping[str, str]) -> int:
        """By content, so that neither its name nor its folder changes an image's samples."""
        return int(keys[self.image][:15], 16) + self.draw


class Question(NamedTuple):
    image: str
    text: str


class ChatModel(Protocol):
    """It gets many images' work at once, to batch as it can, and yields each batch when done."""

    @property
    def answers(self) -> bool:
        """False for a model whose yes and no mean nothing. It is asked no questions."""

    def write(self, requests: Sequence[Request]) -> Iterator[Mapping[Request, list[str]]]:
        """Each reply's candidates, the model's own choice first. One that fails is left out."""

    def answer(self, questions: Sequence[Question]) -> Iterator[Mapping[Question, float]]:
        """The log-odds of yes against no."""
