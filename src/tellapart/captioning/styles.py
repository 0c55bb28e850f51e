"""What captions are wanted for: what a model is asked, and how long its caption may be."""

from dataclasses import dataclass, replace

from tellapart.core.config import PROMPT
from tellapart.core.errors import ConfigError

SHORT = "Write a short caption for this photo."
ASPECTS = (
    "Describe the colors of the main subject in one short sentence.",
    "Describe the background in one short sentence.",
    "Where is this? Answer in one short sentence.",
)


@dataclass(frozen=True)
class Style:
    prompts: tuple[str, ...] = (PROMPT, SHORT)  # for whole sentences; the plain caption's first
    max_words: int = 25
    parts: str = ""  # the prompt for sentences to add, or for tags, which are checked one by one
    aspects: tuple[str, ...] = ()  # prompts for short sentences to add: long ones are seldom true
    is_tags: bool = False
    is_product: bool = False  # it names a colour, and goes on from the user's title

    def with_prompt(self, prompt: str | None) -> "Style":
        if not prompt:
            return self
        return replace(self, parts=prompt) if self.is_tags else replace(self, prompts=(prompt,))


STYLES = {
    "sentence": Style(),
    "alt-text": Style(("Write alt text for this image.", SHORT), max_words=20),
    "product": Style(
        (SHORT, "Describe this product in a short phrase, with its colors."), is_product=True
    ),
    "tags": Style((), parts="List the objects in this photo, separated by commas.", is_tags=True),
    "detailed": Style(max_words=80, parts="Describe this photo in detail.", aspects=ASPECTS),
}


def style_named(name: str) -> Style:
    if name not in STYLES:
        raise ConfigError(f"There is no style {name!r}. Choose one of: {', '.join(STYLES)}.")
    return STYLES[name]
