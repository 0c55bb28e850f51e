"""What a model is asked to write, and its replies as sentences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tellapart.captioning.backends.chat import Request
from tellapart.captioning.backends.replies import Replies
from tellapart.text.sentences import (
    first_sentence,
    mended,
    shortened,
    speaks_of_the_picture,
    whole_sentences,
)

SAMPLES = 12  # of a model whose claims cannot be checked
FURTHER_SAMPLES = 2  # for an image with no true sentence of its own


def token_limit(max_words: int) -> int:
    return max_words * 3 // 2 + 10  # with room for a lead-in, which is cut off


@dataclass(frozen=True)
class Drafter:
    replies: Replies
    prompts: Sequence[str]  # the plain caption's first
    max_words: int
    known: Mapping[str, str] = field(default_factory=dict)  # what the user says of each image

    def candidates(
        self, look_alikes: Mapping[str, Sequence[str]], varied: bool
    ) -> dict[str, list[str]]:
        """As a `Speaker`: the plain caption and samples, for a listener alone to choose from."""
        draws = range(1 + SAMPLES * varied)
        found: dict[str, list[str]] = {image: [] for image in look_alikes}
        requests = (self._request(image, self.prompts[0], d) for image in found for d in draws)
        for request, text in self._sentences(requests).items():
            if not request.draw or (text and not speaks_of_the_picture(text)):
                found[request.image].append(text)
        return {image: list(dict.fromkeys(texts)) for image, texts in found.items()}

    def drafts(self, images: Sequence[str]) -> dict[str, list[str]]:
        """The likeliest reply to each prompt, as samples invent more. A lone prompt gets one."""
        asked = [(prompt, 0) for prompt in self.prompts]
        asked += [(self.prompts[0], 1)] if len(asked) == 1 else []
        found: dict[str, list[str]] = {image: [] for image in images}
        for image, text in self._mended(self._request(i, *one) for i in found for one in asked):
            found[image].append(text)
        return found

    def further_drafts(self, images: Sequence[str]) -> list[tuple[str, str]]:
        draws = range(2, 2 + FURTHER_SAMPLES)
        return self._mended(self._request(i, self.prompts[-1], d) for i in images for d in draws)

    def continuations(self, openings: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return self._mended(
            self._request(image, self.prompts[-1])._replace(opening=opening)
            for image, opening in openings
        )

    def descriptions(self, images: Sequence[str], prompt: str, words: int) -> dict[str, list[str]]:
        """Several sentences about each image."""
        requests = (
            self._request(image, prompt)._replace(max_tokens=token_limit(words), one_sentence=False)
            for image in images
        )
        return {r.image: whole_sentences(text) for r, text in self.replies.write(requests).items()}

    def _request(self, image: str, prompt: str, draw: int = 0) -> Request:
        if known := self.known.get(image):
            # Told it as a fact beside the prompt, a small model writes of the fact alone.
            lead = f"{prompt[:-1]}, and mention" if prompt.endswith(".") else f"{prompt} Mention"
            prompt = f"{lead} {known} in it."
        return Request(image, prompt, token_limit(self.max_words), draw)

    def _sentences(self, requests: Iterable[Request]) -> dict[Request, str]:
        written = self.replies.write(requests).items()
        return {one: shortened(first_sentence(text), self.max_words) for one, text in written}

    def _mended(self, requests: Iterable[Request]) -> list[tuple[str, str]]:
        return [(one.image, mended(text)) for one, text in self._sentences(requests).items()]
