"""From what a chat model says about an image to a caption of one whole sentence."""

import re

from tellapart.text.function_words import FUNCTION_WORDS

_PICTURE = r"(?:image|picture|photo|photograph)"
_IN_THE_PICTURE = (
    rf"(?:in|on|at|from) (?:the (?:\w+ ){{1,3}}of )?(?:this|the) (?:given )?{_PICTURE}"
)
_SHOWS = "shows|depicts|features|captures|displays|portrays|contains|presents|showcases|consists of"
_LEAD_INS = (
    rf"(?:{_IN_THE_PICTURE}|in the (?:foreground|front|center|centre|middle))"
    r"(?:,|(?= (?:we|i|you|there|an?|the|some|two|three) ))",
    r"(?:here )?(?:we|i|you) (?:can )?(?:see|observe)(?: that)?(?= )",
    r"there(?: is| are|'s)(?= )",
    rf"(?:this |the |an? )?{_PICTURE} (?:{_SHOWS}|is of|is(?= an? ))(?= )",
    rf"(?:(?:this|it|here)(?: is|'s) )?(?:an? |the )?{_PICTURE} (?:of|showing|depicting)(?= )",
    r"(?:this is|these are)(?= (?:an?|some|two|three) )",
    r"(?:caption|answer|description):",
)
_LEAD_IN = re.compile("|".join(_LEAD_INS), re.IGNORECASE)
_LEAD_OUT = re.compile(rf",? {_IN_THE_PICTURE}(?=\.?$)", re.IGNORECASE)
_WHICH_PICTURE = "this|the|first|second|left|right|other|same|two|edited|outdoor|indoor|zoomed in"
_ABOUT_THE_PICTURE = re.compile(
    rf"\b(?:{_WHICH_PICTURE}) {_PICTURE}s?\b|^an? {_PICTURE}(?! frame)\b|\b(?:we|i) (?:can )?see\b",
    re.IGNORECASE,
)
_ABBREVIATION = r"(?<!\bSt)(?<!\bMt)(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bMrs)(?<!\bvs)(?<!\.[A-Za-z])"
_SENTENCE_END = re.compile(rf"""(?:{_ABBREVIATION}\.|[!?])["”')]?(?=\s)|[。！？]|(?=\n)""")
_CLAUSE_START = re.compile(
    r"[,;:]| (?=(?:and|but|with|while|which|that|who|as|in|on|at|near|against|under) )"
)
_CLOSED = re.compile(r"""[.!?。！？]["”')]?$""")
FEWEST_WORDS = 3


def has_whole_sentence(text: str) -> bool:
    """A full stop counts only once something follows it, since "3." may become "3.5"."""
    return _SENTENCE_END.search(text.lstrip()) is not None


def first_sentence(text: str) -> str:
    """Without "In this image we can see", and of any length."""
    text = text.strip()
    end = _SENTENCE_END.search(text)
    sentence = " ".join((text[: end.end()] if end else text).split())
    if sentence.startswith(('"', "“")) and len(re.findall('["“”]', sentence.rstrip('"”'))) == 1:
        sentence = sentence.strip('"“”')
    while lead_in := _LEAD_IN.match(sentence):
        sentence = sentence[lead_in.end() :].lstrip()
    return _finished(_LEAD_OUT.sub("", sentence))


def speaks_of_the_picture(sentence: str) -> bool:
    """As in "a dog in the first image": small models do that when they lose the thread."""
    return _ABOUT_THE_PICTURE.search(sentence) is not None


def shortened(sentence: str, max_words: int) -> str:
    """Cut before the last clause that does not fit, and never after a word such as "the"."""
    if len(sentence.split()) <= max_words:
        return sentence
    heads = [sentence[: start.start()].split() for start in _CLAUSE_START.finditer(sentence)]
    fitting = [head for head in heads if FEWEST_WORDS <= len(head) <= max_words]
    words = fitting[-1] if fitting else sentence.split()[:max_words]
    while len(words) > 1 and words[-1].lower().strip(",;:") in FUNCTION_WORDS:
        words.pop()
    return _finished(" ".join(words))


def _finished(sentence: str) -> str:
    sentence = sentence.strip(" ,;:-–—")
    if not any(map(str.isalnum, sentence)):
        return ""
    return sentence[0].upper() + sentence[1:] + ("" if _CLOSED.search(sentence) else ".")
