"""What each character is to the PTB tokenizer, as observed in Stanford's version 3.4.1.

Characters that it treats alike share one stand-in, which keeps the rules short and quick to
compile: they match on a text's *shape*, and tokens are cut from the text itself.
"""

from functools import cache

LETTER = "é"
MARK = "\u0301"
DIGIT = "٣"
SYMBOL = "§"
UNKNOWN = "\ufffd"

# A stand-in and the hexadecimal code points that it stands for.
_FAMILIES = {
    "’": "92 2019",
    "‘": "91 2018 201b",
    "“": "93-94 ab bb 201a 201c-201f 2039-203a",
    "—": "96-97 2013-2015",
    "‐": "58a 2010-2011",
    "…": "2026",
    "、": "3001",
    "٫": "66b-66c",
    "⁄": "2044",
    "½": "bc-be 2153-215e",
    "²": "b2-b3 b9 2070 2074-2079",
    "₂": "2080-2089",
    "⁺": "207a-207b 208a-208b",
    "€": "80 a2-a5 60b e3f 20a0 20a4 20ac ffe0-ffe1 ffe5-ffe6",
    "\xad": "ad",
    # Accents and vowel signs that may be part of a word. Those of other scripts are dropped.
    MARK: """
        2c2-2c5 2d2-2df 2e5-2eb 2ed 2ef-36f 375 378-379 384-385 3f6 483-487 55a-55f 591-5bd 5bf
        5c1-5c2 5c4-5c5 5c7 615-61a 64b-65e 670 6d6-6e4 6e7-6ed 6fd-6fe 70f 711 730-74c 7a6-7b0
        7eb-7f3 900-903 93c 93e-94e 951-955 962-963 981-983 9bc 9be-9c4 9c7-9c8 9cb-9cd 9d7
        9e2-9e3 a01-a03 a3c a3e-a4f a81-a83 abc abe-acf b82 bbe-bc2 bc6-bc8 bca-bcd c01-c03
        c3e-c56 d3e-d44 d46-d48 e31 e34-e3a e47-e4e eb1 eb4-ebc ec8-ecd
    """,
    SYMBOL: """
        a1 a6-a9 ac ae-b1 b4 b6-b8 bf d7 f7 37e 387 589 5be 5c0 5c3 5c6 5f3-5f4 600-603 606-60a
        60c 614 61b 61e-61f 66a 66d 6d4 700-70d 7f6-7f8 964-965 e4f 1fbd 2016-2017 2020-2023
        2030-2038 203b 203e-2042 207c-207e 208c-208e 2100-2101 2103-2106 2108-2109 2114 2116-2118
        211e-2123 2125 2127 2129 212e 213a-213b 2140-2144 214a-214d 214f 2190-2bff 3002 3012 30fb
        ff01-ff0f ff1a-ff20 ff3b-ff40 ff5b-ff65
    """,
}


def shape_of(text: str) -> str:
    """The text with each character beyond ASCII replaced by its stand-in."""
    return text if text.isascii() else "".join(map(_stand_in, text))


def _stand_in(character: str) -> str:
    if character.isascii():
        return character
    if listed := _listed().get(ord(character)):
        return listed
    # Java sees a character past U+FFFF, as most emoji are, as two halves that it does not know.
    if character > "\uffff":
        return UNKNOWN
    if character.isalpha():
        return LETTER
    return DIGIT if character.isdecimal() else UNKNOWN


@cache
def _listed() -> dict[int, str]:
    stand_ins: dict[int, str] = {}
    for stand_in, ranges in _FAMILIES.items():
        for span in ranges.split():
            first, _, last = span.partition("-")
            stand_ins |= dict.fromkeys(range(int(first, 16), int(last or first, 16) + 1), stand_in)
    return stand_ins
