"""A caption's words as pycocoevalcap gives them, without Java.

Written from what its Java tokenizer outputs for captions and for chosen inputs. Each piece of text
between white space is split on its own and remembered, since captions repeat their words.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from unicodedata import category

TOKENIZER_NAME = "ptb"

# Words of captions, and dates, after which the jar was seen to leave a full stop.
_SHORTENED = (
    "ave blvd ct rd st mt ft bldg dept  mr mrs ms dr prof jr  bros co corp inc ltd  etc vs ph "
    "ky penn  jan feb mar apr jun jul aug sep sept oct nov dec  mon tue tues wed thu thurs fri"
)
_SHORTENED_IF_CAPITAL = "La Mass Miss Pa Wash"
# Words that begin a caption's sentences, before which it takes "B." for the end of a sentence.
_OPENERS = (
    "A An The This That These There Here It He She They Her Their One Some Many Other "
    "In At As While When Additionally"
)
_TWO_WORDS_IN_ONE = frozenset(["cannot", "gonna", "gotta", "wanna"])
_NOT_SIMPLE = _TWO_WORDS_IN_ONE.union(f"{_SHORTENED} {_SHORTENED_IF_CAPITAL}".lower().split())
_ESCAPES = {"&quot;": '"', "&apos;": "'", "&lt;": "<", "&gt;": ">", "&nbsp;": " ", "&amp;": "&"}
_RESPELLED = {
    "(": "-lrb-",
    ")": "-rrb-",
    "[": "-lsb-",
    "]": "-rsb-",
    "{": "-lcb-",
    "}": "-rcb-",
    "£": "#",
    "€": "$",
    "¢": "cents",
    "¼": "1/4",
    "½": "1/2",
    "¾": "3/4",
    "⅓": "1/3",
    "⅔": "2/3",
}


def _stand_in(character: str) -> str:
    """One character for each kind outside ASCII, so that the patterns need no Unicode tables."""
    if character.isascii():
        return character if character.isprintable() else " "
    if character in "’‐‑":
        return "'" if character == "’" else "‐"
    kind = category(character)
    if kind[0] == "L" or (kind in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"):
        return "é"
    if kind == "Nd":
        return "0"
    if character in "‘“”«»‹›‒–—―…‼" or (kind == "Sc" and character not in "£€¢¥฿￥"):
        return " "
    # The jar has no token for emoji beyond the old dingbats, nor for CJK brackets.
    known = character < "\u2c00" or character in "、。・" or "！" <= character <= "￦"
    return "§" if known and (kind[0] in "PS" or kind == "No") else " "


@cache
def _scanner() -> re.Pattern[str]:
    """What a piece can hold, with the first form that fits taken.

    A form that may read past punctuation and then fail has a bound, which keeps time linear.
    """
    letter, plain, alnum = "[A-Za-zé]", "[A-Za-z0-9]", "[A-Za-z0-9é]"
    ending = "'(?i:s|re|ve|ll|d|m)(?![A-Za-z])"
    part = rf"(?:[dDlLoO]'(?={alnum}{{2}})(?!(?i:re|ve|ll)\b))?{alnum}++"  # dog, o'clock
    slashed = rf"{plain}++(?:-[A-Za-z]++){{0,2}}"
    path = r"""[^ "<>|(){}]+[^ "<>|(){}.,!?-]"""
    stop = r"(?:\.(?=[,;:]))?"  # a full stop before a comma cannot end the sentence
    capital = [f"(?-i:{word[0]}){word[1:]}" for word in _SHORTENED_IF_CAPITAL.split()]
    shortened = "|".join(_SHORTENED.split() + capital)
    forms = [
        # The web.
        r"</?[A-Za-z][\w:.-]*+/?>",
        rf"(?i:https?)://{path}",
        rf"www(?:\.[\w-]{{1,63}}){{1,4}}\.[A-Za-z]{{2,4}}\b(?:/{path})?",
        rf"(?:[a-z]{{1,63}}\.){{1,4}}(?:com|org|net|edu)/{path}",
        rf"{plain}[\w.+-]{{0,63}}+@[\w-]++(?:\.[\w-]++)*",
        rf"{plain}++\.(?:jpe?g|png|gif|pdf)\b(?![.-]\w)",
        rf"@[A-Za-z_]\w*|#{letter}+",
        r"-(?i:[lr][rsc]b)-",  # text that is tokenized already
        # Words with an apostrophe.
        r"[A-Za-z]+(?=(?i:n't))",  # the "is" of "isn't"
        rf"(?P<ending>(?i:n't)|{ending})",
        r"'(?i:n'|n$|em|till?|cause|[2-9]0s|\d\d$)",
        r"(?i:c'est|c'mon|s'mores|li'l|ne'er)",
        rf"(?i:dunkin|ol|y(?='{letter}))(?!{ending})'",
        rf"[A-CE-HJKMNP-XZ](?!{ending})'{letter}{{2,}}",  # B'day
        rf"{letter}+[aeiouy](?!{ending})'[aeiou]{letter}*",  # ma'am
        # Words with full stops, commas or slashes inside.
        rf"{plain}++[.,][A-Za-z0-9.,]{{0,40}}+(?:-{plain}++)+{stop}",  # 2.5-inch
        rf"(?:{plain}++-)?(?:[A-Za-z]\.){{2,12}}(?!{letter})",  # U.S.
        rf"(?i:ph\.d|{shortened})\.(?!{letter})",
        rf"{letter}{alnum}*+(?:[.!?]{letter}{alnum}*+)+{stop}",  # a space left out, or a domain
        r"[A-Za-z]\.(?!$)|(?i:no|fig)\.(?=\d)",
        r"(?:\d{1,4}-)?\d{1,4}/\d{1,4}(?:[/-]\d{2,4})?(?![\w/]|-[A-Za-z])",  # 1-1/2, 9/2/32
        rf"{slashed}(?:/{slashed}){{1,2}}",
        # Numbers, names made with signs, and all other words.
        r"[-+]?\d*+(?:[.,:]\d++)+|[-+]\d+",
        rf"[A-Z]++(?:[&+][A-Z]++)+{stop}|[A-Z]++\$|[Cc]\+\+|[CcFf]#",
        rf"{part}(?:[-‐_]{part})*{stop}",
        # Punctuation: faces and runs count as words, and most single marks are dropped.
        rf"(?P<face>[:;=]-?[()DPp](?!{alnum}))",
        r"[!?]{2,}|\*+|_+|#+|-{5,}|<<|>>",
        r"""(?P<dropped>\.{3,}|''|-+|[ "'`.,:;!?‐])""",
        r".",
    ]
    return re.compile("|".join(forms))


def _scan(piece: str) -> Iterator[str]:
    piece = piece.replace("\xad", "")  # a soft hyphen
    for escape, character in _ESCAPES.items():
        piece = piece.replace(escape, character)
    for found in _scanner().finditer("".join(map(_stand_in, piece))):
        word = piece[found.start() : found.end()].lower()
        if found.lastgroup == "ending":
            yield word.replace("’", "'")
        elif found.lastgroup == "face":
            yield word[:-1] + _RESPELLED.get(word[-1], word[-1])
        elif word in _TWO_WORDS_IN_ONE:
            yield from (word[:3], word[3:])
        elif found.lastgroup != "dropped":
            yield _RESPELLED.get(word, word)


_MEMO: dict[str, tuple[str, ...]] = {}
_MOST_PIECES, _LONGEST_PIECE = 100_000, 40


def _learn(piece: str) -> tuple[str, ...]:
    # Nearly every piece is a word, perhaps with one mark after it, and needs no scanning.
    word = (piece[:-1] if piece[-1] in ".," else piece).lower()
    words = (word,) if word.isalpha() and word not in _NOT_SIMPLE else tuple(_scan(piece))
    if len(piece) <= _LONGEST_PIECE:
        if len(_MEMO) >= _MOST_PIECES:
            _MEMO.clear()
        _MEMO[piece] = words
    return words


@cache
def _inner_stops() -> re.Pattern[str]:
    """The only full stops whose fate the next piece decides: "John F. Kennedy" and "No. 5"."""
    openers = "|".join([*_OPENERS.split(), *_OPENERS.upper().split()])
    initial = rf"(?<=\b[A-Za-z]\.)(?<![-.&+]..)(?=\s++(?!(?:{openers})(?!\S))\S)"
    numbered = r"(?i:(?<=\bno\.)|(?<=\bfig\.))(?=\s++\d)"
    return re.compile(rf"\.(?:{initial}|{numbered})")


def tokenize(text: str) -> list[str]:
    """The words that pycocoevalcap scores for this caption: lower case, most punctuation dropped.

    Any white space separates words, line breaks included.

    >>> tokenize("The dog's bowl isn't full (yet).")
    ['the', 'dog', "'s", 'bowl', 'is', "n't", 'full', '-lrb-', 'yet', '-rrb-']
    """
    if "." in text.rstrip()[:-1]:
        # The comma, itself dropped, tells the piece that its full stop does not end a sentence.
        text = _inner_stops().sub(".,", text)
    words: list[str] = []
    for piece in text.split():
        try:
            words += _MEMO[piece]
        except KeyError:
            words += _learn(piece)
    return words


def tokenize_all(texts: Iterable[str]) -> list[list[str]]:
    """The words of each caption."""
    return list(map(tokenize, texts))


_HAN_AND_KANA = (
    "[\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
_THAI_AND_THE_LIKE = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"


def looks_unsegmented(text: str) -> bool:
    """Whether this is mostly Chinese, Japanese, Thai, Lao, Khmer or Burmese, not cut into words."""
    if text.isascii() or not re.search(f"{_HAN_AND_KANA}{{5}}|{_THAI_AND_THE_LIKE}{{12}}", text):
        return False
    rest, count = re.subn(f"{_HAN_AND_KANA}|{_THAI_AND_THE_LIKE}", "", text)
    return count > sum(map(str.isalpha, rest))
