"""From what a chat model says about an image to a caption of one whole sentence."""

import re

from tellapart.text.function_words import FUNCTION_WORDS

_PICTURE = r"(?:image|picture|photo|photograph)"
_SEEN = r"(?:(?:we|i|you|one) can (?:see|observe)|(?:we|i) see|there (?:is|are)|there's)(?: that)?"
_LEAD_IN = re.compile(
    rf"""(?:in|on|at|from)\ (?:the\ \w+\ of\ )?(?:this|the)\ (?:given\ )?{_PICTURE}
          (?:,|(?=\ (?:we|i|you|there|an?|the|some|two|three)\ ))
      | (?:here\ )?{_SEEN.replace(" ", "[ ]")}(?=\ )
      | (?:this|the)\ {_PICTURE}\ (?:shows|depicts|features|captures|displays|portrays|contains
          |presents|showcases|is\ of|consists\ of|is(?=\ an?\ ))(?=\ )
      | (?:(?:this|it|here)\ is\ )?(?:an?|the)\ {_PICTURE}\ (?:of|showing|depicting)(?=\ )
      | (?:caption|answer|description):""",
    re.IGNORECASE | re.VERBOSE,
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
    return _finished(sentence)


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
