"""The words that a captioner or a listener knows, and their token numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

END = 0  # also the first input of a caption, and the padding after it
UNKNOWN = 1
FIRST_WORD = 2


class Vocabulary:
    """Words in order of falling frequency: a word's frequency rank follows from its token."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._tokens = {word: token for token, word in enumerate(words, FIRST_WORD)}

    @classmethod
    def from_sentences(cls, sentences: Iterable[Sequence[str]], min_count: int) -> "Vocabulary":
        counts = Counter(word for sentence in sentences for word in sentence)
        frequent = [word for word, count in counts.items() if count >= min_count]
        return cls(sorted(frequent, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    def encode(self, sentence: Sequence[str], max_words: int) -> list[int]:
        """Tokens and then END, which a caption that reaches ``max_words`` does not get."""
        return [*(self._tokens.get(word, UNKNOWN) for word in sentence), END][:max_words]

    def decode(self, tokens: Iterable[int]) -> list[str]:
        """The words before the first END."""
        said = takewhile(lambda token: token != END, tokens)
        return ["<unknown>" if t == UNKNOWN else self.words[t - FIRST_WORD] for t in said]
