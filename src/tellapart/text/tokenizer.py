"""The Penn Treebank tokenization that captioning papers score with, without Java.

Most of a caption is plain words, and most words have been seen before. So the text is cut at white
space, and each piece is looked up in a memo; the rules run only on pieces that are new and not
plain. The few pieces whose tokens depend on what follows are read together with it.
"""

import re
from collections.abc import Iterable, Sequence

from tellapart.text import ptb_words as words
from tellapart.text.ptb_characters import shape_of
from tellapart.text.ptb_rules import next_token

TOKENIZER_NAME = "ptb"

_PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
_STOP_DEPENDS_ON_NEXT = words.BEFORE_A_NUMBER | words.COMPANIES
_SPECIAL_BEFORE_A_STOP = (
    words.TITLES
    | words.LOWER_CASE_TITLES
    | words.ABBREVIATIONS
    | words.CAPITALISED_ABBREVIATIONS
    | _STOP_DEPENDS_ON_NEXT
)
_MEMO_ENTRIES, _MEMO_PIECE_LENGTH = 200_000, 60

# A piece that a rule may read past: the start of a tag, of "1 1/2", or of "no. 5".
_OPEN_ENDED = re.compile(rf"<[A-Za-z!?/]|\d\)?$|(?i:{'|'.join(_STOP_DEPENDS_ON_NEXT)})\.$")

# Stand-ins for the next caption, which Java's rules can see.
_BEFORE_A_SENTENCE, _BEFORE_ANYTHING_ELSE = "\nA ", "\na "

# Han and kana spell a word in a few characters; Thai, Lao, Tibetan, Burmese and Khmer take more.
_UNSPACED_PHRASE = "[\u3040-\u30ff\u3400-\u9fff]{5}|[\u0e00-\u109f\u1780-\u17ff]{12}"


def tokenize(text: str) -> list[str]:
    """Split a caption into lower-case words and drop its punctuation, as pycocoevalcap does.

    >>> tokenize("A man's dog (a pug) cannot swim.")
    ['a', 'man', "'s", 'dog', '-lrb-', 'a', 'pug', '-rrb-', 'can', 'not', 'swim']
    """
    tokens: list[str] = []
    for piece in text.split():
        found = _memo[piece]
        if found is None:
            return _tokens_in_context(" ".join(text.split()))
        tokens += found
    return tokens


def tokenize_all(texts: Iterable[str]) -> list[list[str]]:
    return list(map(tokenize, texts))


def looks_unsegmented(text: str) -> bool:
    """Whether the text is in a script that leaves no spaces between words, and has none."""
    if text.isascii():
        return False
    pieces = text.split()
    phrases = sum(re.search(_UNSPACED_PHRASE, piece) is not None for piece in pieces)
    return 3 * phrases > len(pieces)


class _Memo(dict[str, tuple[str, ...] | None]):
    """The tokens of each piece between spaces, or None where they depend on what follows."""

    def __missing__(self, piece: str) -> tuple[str, ...] | None:
        tokens = _plain_word(piece) or _tokens_out_of_context(piece)
        if len(piece) <= _MEMO_PIECE_LENGTH:
            if len(self) >= _MEMO_ENTRIES:
                self.clear()
            self[piece] = tokens
        return tokens


_memo = _Memo()


def _plain_word(piece: str) -> tuple[str] | None:
    """The one token of a piece like "dog", "dog," or "dog."; None if it takes the rules."""
    word = piece.lower()
    if word[-1] in ".,":
        word = word[:-1]
        if len(word) == 1 or word in _SPECIAL_BEFORE_A_STOP:
            return None
    return (word,) if piece.isascii() and word.isalpha() and word not in words.FUSED else None


def _tokens_out_of_context(piece: str) -> tuple[str, ...] | None:
    if _OPEN_ENDED.search(piece):
        return None
    tokens, _ = _read_piece(piece, shape_of(piece) + _BEFORE_ANYTHING_ELSE, 0)
    ends_in_initial = tokens and len(tokens[-1]) == 2 and tokens[-1].endswith(".")
    return None if ends_in_initial else tuple(tokens)


def _tokens_in_context(text: str) -> list[str]:
    """The general case, for a text with single spaces."""
    shape = shape_of(text) + _likely_sequel(text)
    tokens: list[str] = []
    start = 0
    while start < len(text):
        space = text.find(" ", start)
        end = space if space >= 0 else len(text)
        found: Sequence[str] | None = _memo[text[start:end]]
        if found is None:
            found, end = _read_piece(text, shape, start)
        tokens += found
        start = end + 1
    return tokens


def _likely_sequel(text: str) -> str:
    """Java decides from the next caption whether "plan B." ends in an initial.

    Here a caption never depends on its neighbour, which is taken to begin as this one does.
    """
    first = text.partition(" ")[0]
    opens_a_sentence = first[0].isupper() and first.lower() in words.SENTENCE_OPENERS
    return _BEFORE_A_SENTENCE if opens_a_sentence else _BEFORE_ANYTHING_ELSE


def _read_piece(text: str, shape: str, start: int) -> tuple[list[str], int]:
    """Apply the rules from ``start`` to the next space between tokens, and say where that is."""
    tokens: list[str] = []
    while start < len(text) and text[start] != " ":
        token, start = next_token(text, shape, start)
        if token not in _PUNCTUATION:
            tokens += token.lower().split()
    return tokens, start
