"""The kinds of token. At each place the longest match wins, and the earlier rule wins a tie.

Patterns match a text's shape (see ``ptb_characters``), in which "é" is any letter beyond ASCII,
"’" any closing single quote, and so on. The oddities are those of Stanford's version 3.4.1, which
every published captioning score has passed through.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tellapart.text import ptb_spelling as spell
from tellapart.text import ptb_words as words
from tellapart.text.ptb_characters import DIGIT, LETTER, MARK, SYMBOL

# No rule looks further ahead than this many characters, which keeps the time linear.
LONGEST_TOKEN = 1000


class Rule(NamedTuple):
    """Group 1 of the pattern is the token; the rest counts to the length and is read again."""

    pattern: re.Pattern[str]
    spelling: Callable[[str], str]


_DIGIT = f"[0-9{DIGIT}]"
_LETTER = f"[A-Za-z{LETTER}]"
_ALPHANUMERIC = f"[A-Za-z0-9{LETTER}{DIGIT}]"
_WORD_START = f"(?:[A-Za-z{LETTER}{MARK}\xad]|&(?i:[aeiou](?:acute|grave|uml));)"
_WORD_PART = f"{_WORD_START}(?:{_WORD_START}|{_DIGIT})*"
_WORD = f"{_WORD_PART}(?:[.!?]{_WORD_PART})*"
_APOSTROPHE = "(?:['’]|(?i:&apos;))"
_ANY_APOSTROPHE = "(?:['’`‘]|(?i:&apos;))"
_CLITIC = f"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NOT = f"[nN]{_ANY_APOSTROPHE}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_ALLIANCE = r"(?i:(?:canada|sino|korean|eu|japan|non)-u\.s|u\.s\.-u\.(?:k|s\.s\.r))"
_NAME = r"[A-Za-z][\w:.-]*+"
_TAG = (
    rf"""<(?:[!?][A-Za-z-][^>\n]*+|/{_NAME} *"""
    rf"""|{_NAME}(?>(?: +{_NAME}(?: *= *(?:'[^'\n]*'|"[^"\n]*"))?)*) */? *)>"""
)


def next_token(text: str, shape: str, start: int) -> tuple[str, int]:
    """The token at ``start`` and its end. A character that no rule knows gives an empty token."""
    token, end, reach = "", start + 1, start
    horizon = start + LONGEST_TOKEN
    for pattern, spelling in _rules():
        match = pattern.match(shape, start, horizon)
        if match and match.end() > reach:
            end, reach = match.end(1), match.end()
            token = spelling(text[start:end])
    return token, end


@cache
def _rules() -> tuple[Rule, ...]:
    """Compiled on first use, since plain captions need none of them."""
    return (
        *_words(),
        *_words_with_apostrophes(),
        *_addresses(),
        *_numbers(),
        *_abbreviations(),
        *_compounds(),
        *_symbols(),
    )


def _rule(
    token: str, spelling: Callable[[str], str] = spell.as_written, *, before: str = ""
) -> Rule:
    return Rule(re.compile(f"({token})(?:{before})", re.ASCII | re.DOTALL), spelling)


def _any_of(choices: Iterable[str]) -> str:
    """Any of the words in any case. Longest first, because ``re`` takes the first that fits."""
    longest_first = sorted(choices, key=lambda choice: (-len(choice), choice))
    return f"(?i:{'|'.join(map(re.escape, longest_first))})"


def _capitalised(choices: Iterable[str]) -> str:
    return f"(?=[A-Z]){_any_of(choices)}"


def _words() -> Iterator[Rule]:
    yield _rule(r"(?i:c\+\+|[cf]#)")
    yield _rule(_any_of(words.FUSED), spell.in_two)
    yield _rule("'[tT]", before="(?i:was|is)")
    yield _rule(_TAG)
    yield _rule("—|(?i:&(?:md|mdash|ndash);)", spell.nothing)
    yield _rule("(?i:&amp;)", spell.ampersands)
    yield _rule(r"(?i:&(?:ht|tl|ur|lr|qc|ql|qr|odq|cdq|#\d+);)")
    yield _rule(f"(?>{_WORD})", spell.without_soft_hyphens, before=_CLITIC)
    yield _rule("[A-Za-z\xad]*[A-MO-Za-mo-z]\xad*", spell.without_soft_hyphens, before=_NOT)
    yield _rule(_WORD, spell.without_soft_hyphens)


def _words_with_apostrophes() -> Iterator[Rule]:
    yield _rule(f"{_APOSTROPHE}(?i:n{_APOSTROPHE}?|em|till?|cause|[2-9]0s)")
    yield _rule(f"(?i:[ldj]|dunkin|somethin|ol){_APOSTROPHE}")
    yield _rule(f"[A-HJ-XZn]{_ANY_APOSTROPHE}{_LETTER}{{2,}}")
    yield _rule(f"{_LETTER}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_LETTER}*")
    yield _rule(r"(?i:cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l)")
    yield _rule(f"[oO]{_ANY_APOSTROPHE}[oO]")
    yield _rule(f"[yY]{_APOSTROPHE}", before=_LETTER)
    yield _rule(f"{_CLITIC}|{_NOT}", spell.quotes, before="[^A-Za-z]")


def _addresses() -> Iterator[Rule]:
    never = r'\s"<>|()'
    last = f"[^{never}.!?{{}},-]"
    path = f"(?:/[^{never}]+{last})"
    www = rf"(?i:www)\.(?:[^{never}.!?{{}},]++\.)+[A-Za-z]{{2,4}}"
    # The range from "," to "_" takes out digits and capitals too, as it does in Java.
    site = rf"(?:[^{never}`'.!?{{}},-_$]++\.)+(?i:com|net|org|edu)"
    yield _rule(f"(?i:https?)://[^{never}{{}}]+{last}")
    yield _rule(f"(?:{www}|{site}){path}")
    yield _rule(www)
    yield _rule(site)
    label = f"[^{never}{{}}.]"
    yield _rule(rf"(?:(?i:&lt;)|<)?[A-Za-z0-9][^{never}{{}}]*@{label}++(?>(?:\.{label}++)*)>?")
    yield _rule(rf"@[A-Za-z_]\w*|#{_WORD_START}+")


def _numbers() -> Iterator[Rule]:
    d = _DIGIT
    yield _rule(f"{d}{{1,2}}[-/]{d}{{1,2}}[-/]{d}{{2,4}}")
    yield _rule(f"[-+]?(?:{d}*+(?:[.:,\xad٫]{d}+)+|{d}+)", spell.without_soft_hyphens)
    yield _rule("⁺?(?:²+|₂+)")
    yield _rule(rf"(?:{d}{{1,4}}[- ])?{d}{{1,4}}(?:\\?/|⁄){d}{{1,4}}")
    yield _rule("½", spell.fraction)
    yield _rule(f"{_APOSTROPHE}[0-9][0-9]", before=r"\s")
    yield _rule(r"[A-Z]*\$|#")
    yield _rule("€", spell.currency)
    # Telephone numbers.
    area = r"(?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])"
    yield _rule(rf"{area}\d{{3,4}}[- ]?\d{{3,5}}", spell.round_brackets)
    yield _rule(r"(?:\+{0,2}\d{2,4}\.)?\d{2,4}\.\d{3,4}\.\d{3,5}")


def _abbreviations() -> Iterator[Rule]:
    yield _rule(rf"{_any_of(words.BEFORE_A_NUMBER)}\.", before=rf"\s?{_DIGIT}")
    opener = f"(?:{_capitalised(words.SENTENCE_OPENERS)}|{_TAG})"
    yield _rule("[A-Za-z]", before=rf"\.\s+{opener}\s")
    closing = f"{_any_of(words.ABBREVIATIONS)}|{_capitalised(words.CAPITALISED_ABBREVIATIONS)}"
    yield _rule(r"(?i:pt[ye])\.", before=r"\s(?i:ltd|lim)")
    company = f"(?=[A-Za-z]{{2,3}}[ey]){_any_of(words.COMPANIES)}"
    yield _rule(rf"(?:{closing}|{company})\.", before="..")
    title = f"{_any_of(words.TITLES)}|(?=.[a-z]){_any_of(words.LOWER_CASE_TITLES)}"
    yield _rule(rf"(?:{_ALLIANCE}|{title}|{_INITIALS}|[A-Za-z])\.")
    yield _rule(f"{_ALLIANCE}|{_INITIALS}", before=r"\s")
    stem = f"(?>(?:{_WORD_START}|{_DIGIT})+)"
    yield _rule(rf"(?:{stem}\.)+{_any_of(words.FILE_EXTENSIONS)}", before=r"[\s.?!,]")


def _compounds() -> Iterator[Rule]:
    yield _rule(r"(?i:-[lr][rcs]b-|c\.d\.s|pro-|anti-|s&(?:amp;)?(?:p-500|ls))", spell.ampersands)
    yield _rule(f"(?i:cap{_APOSTROPHE}n|c{_APOSTROPHE}est)")
    side = "[A-Za-z0-9]++(?:-[A-Za-z]+){0,2}"
    yield _rule(rf"{side}(?:\\?/{side}){{1,2}}")
    part = f"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALPHANUMERIC})?{_ALPHANUMERIC}+"
    for compound, spelling in (
        (_WORD, spell.without_soft_hyphens),
        (
            rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*+(?:-(?:{_INITIALS}\.|[A-Za-z0-9\xad]+))+",
            spell.without_soft_hyphens,
        ),
        (f"{part}(?:[-_‐]{part})*", spell.as_written),
        ("[A-Z]++(?:(?:(?i:&amp;)|[+&])[A-Z]+)+", spell.ampersands),
    ):
        # A full stop before a comma cannot end the sentence, so it marks an abbreviation.
        yield _rule(rf"(?:{compound})\.", spelling, before="[,;:、]")
        yield _rule(compound, spelling)


def _symbols() -> Iterator[Rule]:
    yield _rule('"|&quot;', spell.nothing)
    yield _rule("(?i:&[lg]t;)", spell.angle)
    yield _rule(r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]", spell.round_brackets, before="[^A-Za-z0-9]")
    eye = "[-^x=~<>']"
    face = rf"{eye}_{eye}|\({eye}[_.]?{eye}\)|\([\^x=~<>']-[\^x=~<>'`]\)"
    yield _rule(face, spell.round_brackets)
    yield _rule(r"[()\[\]{}]", spell.bracket)
    yield _rule("-+", spell.hyphens)
    yield _rule(r"\.{3,5}|…|‐|(?i:&nbsp;)", spell.nothing)
    yield _rule(r"@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>")
    yield _rule("'", before=r"[A-Za-z]\S")
    yield _rule(_CLITIC, spell.quotes)
    yield _rule("''|[`‘’“]{1,2}|'|(?i:&apos;|&quot;)", spell.quotes)
    yield _rule(rf"[.,;:、=/<>+%&~^|\\⁄⁺{SYMBOL}]")
