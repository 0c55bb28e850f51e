"""The tokenizers that scores can be computed with: ours by name, or the user's own function."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from unicodedata import category

from tellapart.core.errors import ConfigError, warn
from tellapart.scoring import checks
from tellapart.scoring.corpus import Candidates, References
from tellapart.text.ngrams import Sentence
from tellapart.text.tokenizer import (
    TOKENIZER_NAME,
    UNSPACED_NAME,
    is_unspaced,
    tokenize,
    tokenize_unspaced,
    tokenizer_for,
)

Tokenize = Callable[[str], Iterable[str]]

JAVA = "ptb-java"


def _characters(text: str) -> list[str]:
    return [character for character in text.lower() if category(character)[0] in "LMNS"]


_NAMED: dict[str, Callable[[str], Sentence]] = {
    TOKENIZER_NAME: tokenize,
    UNSPACED_NAME: tokenize_unspaced,
    "whitespace": str.split,
    "characters": _characters,
}


@dataclass(frozen=True)
class Tokenizer:
    name: str
    split_all: Callable[[Sequence[str]], Iterable[Sentence]]

    @classmethod
    def of(cls, choice: str | Tokenize | None, *sources: Iterable[str]) -> "Tokenizer":
        """The default one splits by character if one of the ``sources`` of text needs it."""
        if choice in (None, TOKENIZER_NAME, tokenize):
            choice = tokenizer_for(*sources)
        if choice == JAVA:
            from tellapart.scoring.metrics.java.tokenizer import tokenized_by_the_jar

            return cls(JAVA, tokenized_by_the_jar)
        for name, split in _NAMED.items():
            if choice == name or choice is split:
                return cls(name, partial(map, split))
        if not callable(choice):
            raise ConfigError(
                f"There is no tokenizer {choice!r}. Choose from {', '.join(_NAMED)}, {JAVA}, "
                "or, in Python, give a function from text to a list of words."
            )
        name = getattr(choice, "__qualname__", type(choice).__qualname__).rpartition(">.")[2]
        return cls(f"own-{name.strip('<>')}", lambda texts: map(_checked, map(choice, texts)))

    def words(
        self, source: str, captions: Mapping[str, Sequence[str]]
    ) -> dict[str, list[Sentence]]:
        """Tokenize each image's captions; ``source`` names them in messages."""
        checks.refuse_oversized(source, captions, checks.MOST_CHARACTERS, "characters")
        texts = list(chain.from_iterable(captions.values()))
        if self.name in (JAVA, "whitespace") and is_unspaced(texts):
            warn(
                f"{source}: the text is not split into words, so a whole phrase counts as one "
                "word. Put spaces between the words, or use the default tokenizer."
            )
        split = iter(self.split_all(texts))
        words = {image: list(islice(split, len(own))) for image, own in captions.items()}
        checks.refuse_oversized(source, words, checks.MOST_WORDS, "words")
        return words

    def candidates(
        self, source: str, captions: Mapping[str, str], references: References
    ) -> Candidates:
        sentences = self.words(source, {image: [text] for image, text in captions.items()})
        return Candidates(list(captions.values()), [s for (s,) in sentences.values()], references)


def _checked(tokens: object) -> list[str]:
    if isinstance(tokens, Iterable) and not isinstance(tokens, str | Mapping):
        words = list(tokens)
        if all(isinstance(word, str) for word in words):
            return [word for word in words if word.strip()]
    raise ConfigError(f"A tokenizer must return a list of strings, and gave {tokens!r:.60}.")
