"""What a model is asked to write, and which of its sentences could be a caption."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from tellapart.captioning.backends.chat import Request
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.styles import Style
from tellapart.text.sentences import (
    content_words,
    first_sentence,
    has_lead_in,
    is_a_list,
    reads_well,
    shortened,
    speaks_of_the_picture,
    whole_sentences,
)

SAMPLES = 2  # for each prompt, beside its likeliest reply
SENTENCE_WORDS = 25  # a model always gets room for so many, and so can end its sentence
FEWEST_CONTENT_WORDS = 3  # "A man." is true, and says nothing
LONGEST_TAG = 4  # words
MOST_TAGS = 10  # of one reply. A longer list has begun to loop, and ends in mid-word
_COLOUR = re.compile(
    r"(?i)\b(?:black|white|gr[ae]y|red|orange|yellow|green|blue|purple|pink|brown|beige|tan|gold"
    r"|silver|navy|maroon|teal|turquoise|violet|cream|olive|burgundy|khaki)\b(?! background)"
)


@dataclass(frozen=True)
class Writer:
    replies: Replies
    style: Style
    max_words: int
    max_characters: int | None = None
    known: Mapping[str, str] = field(default_factory=dict)  # what the user says of each image
    varied: bool = True  # or else there is only the plain caption
    in_one_reply: bool = False  # each request to a server costs the picture again

    def candidates(self, images: Sequence[str]) -> dict[str, list[str]]:
        """Whole sentences, the plain one first."""
        found: dict[str, list[str]] = {image: [] for image in images}
        requests = (one for image in images for one in self._for_sentences(image))
        for request, texts in self.replies.write(requests).items():
            title = self.known.get(request.image, "").rstrip(".")
            found[request.image] += filter(None, (first_sentence(text, title) for text in texts))
        return {i: self._contenders(i, list(dict.fromkeys(own))) for i, own in found.items() if own}

    def parts(self, images: Sequence[str]) -> dict[str, list[str]]:
        """The style's tags, or the sentences of its long description."""
        found: dict[str, list[str]] = {image: [] for image in images}
        requests = (one for image in images for one in self._for_parts(image))
        for request, texts in self.replies.write(requests).items():
            for text in texts if request.one_sentence else texts[:1]:
                found[request.image] += _tags(text) if self.style.is_tags else self._prose(text)
        return {image: list(dict.fromkeys(own)) for image, own in found.items()}

    def composed(self, image: str, parts: Sequence[str]) -> str:
        """The first part, and each other that fits and says something new."""
        fits, separator = partial(self._fits, image), ", " if self.style.is_tags else " "
        text = parts[0] if self.style.is_tags else shortened(parts[0], fits)
        for part in parts[1:]:
            words = _stems(part)
            if 2 * len(words - _stems(text)) > len(words) and fits(text + separator + part):
                text += separator + part
        return self.with_context(image, text)[: self.max_characters]

    def with_context(self, image: str, text: str) -> str:
        if self.holds_context(image, text):
            return text
        known = self.known[image]
        return f"{known}, {text}" if self.style.is_tags else f"{known.rstrip('.')}. {text}"

    def holds_context(self, image: str, text: str) -> bool:
        known = self.known.get(image, "")
        words = content_words(known)
        return words <= content_words(text) if words else known in text

    def _for_sentences(self, image: str) -> Iterator[Request]:
        style, known = self.style, self.known.get(image, "")
        if style.parts and not self.varied:
            return
        tokens = _tokens_for((SENTENCE_WORDS if style.parts else self.max_words) + len(known) // 3)
        asked = [(_mentioning(prompt, known), "") for prompt in style.prompts]
        if known and style.is_product and not self.in_one_reply:
            links = ["with"] if _names_a_colour(known) else ["in", "with"]
            asked = [(style.prompts[-1], f"{known.rstrip('.')} {link}") for link in links]
        requests = [
            Request(image, prompt, tokens, draw, opening, describes=True)
            for prompt, opening in asked
            for draw in range(1 + SAMPLES)
        ]
        if not self.varied:
            yield from requests[:1]
        elif self.in_one_reply:
            yield from (first._replace(candidates=len(requests)) for first in requests[:1])
        else:
            yield from requests

    def _for_parts(self, image: str) -> Iterator[Request]:
        style, asks_more = self.style, self.varied and not self.in_one_reply
        for prompt in style.aspects if asks_more else ():
            yield Request(image, prompt, _tokens_for(SENTENCE_WORDS))
        tokens, draws = _tokens_for(self.max_words), 1 + SAMPLES * (style.is_tags and asks_more)
        for draw in range(draws if style.parts else 0):
            yield Request(image, style.parts, tokens, draw, one_sentence=False, describes=True)

    def _contenders(self, image: str, texts: list[str]) -> list[str]:
        """Each test is passed by all that are left, unless none passes it."""
        fits = partial(self._fits, image)
        tests: list[Callable[[str], bool]] = [fits, reads_well, lambda text: not has_lead_in(text)]
        tests.append(_says_something)
        tests += [_names_a_colour] if self.style.is_product else []
        for test in tests if self.varied else tests[:1]:
            texts = list(filter(test, texts)) or texts
        left = texts if self.varied else texts[:1]
        return list(dict.fromkeys(shortened(text, fits) for text in left))

    def _prose(self, text: str) -> Iterable[str]:
        found = whole_sentences(text)
        whole = (one for one in found if reads_well(one) and _says_something(one))
        good = (one for one in whole if not (speaks_of_the_picture(one) or is_a_list(one)))
        return good if self.varied else found

    def _fits(self, image: str, text: str) -> bool:
        """The user's own words count as characters only."""
        whole = self.with_context(image, text)
        words = len(whole.split()) - len(self.known.get(image, "").split())
        return words <= self.max_words and len(whole) <= (self.max_characters or len(whole))


def _says_something(sentence: str) -> bool:
    return len(content_words(sentence)) >= FEWEST_CONTENT_WORDS


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in content_words(text)}


def _names_a_colour(text: str) -> bool:
    return _COLOUR.search(text) is not None


def _tokens_for(words: int) -> int:
    return max(words, SENTENCE_WORDS) * 3 // 2


def _mentioning(prompt: str, known: str) -> str:
    """Told it as a fact beside the prompt, a small model writes of the fact alone."""
    lead = f"{prompt[:-1]}, and mention" if prompt.endswith(".") else f"{prompt} Mention"
    return f"{lead} {known} in it." if known else prompt


def _tags(text: str) -> list[str]:
    items = re.split(r"[,;\n]", re.sub(r"(?m)^\s*\d+\.|^.*:", "", text))[:MOST_TAGS]
    tags = (" ".join(item.lower().strip(" .*-•\"'").split()).removeprefix("and ") for item in items)
    worded = list(filter(content_words, tags))
    return [tag for tag in worded if len(tag.split()) <= LONGEST_TAG] or worded
