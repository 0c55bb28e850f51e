"""From what a chat model says about an image to a caption of one whole sentence."""

import re
from itertools import pairwise

from tellapart.text.function_words import FUNCTION_WORDS, UNFINISHED
from tellapart.text.languages import STOPS, capitalized, full_stop
from tellapart.text.phrases import joined, phrases
from tellapart.text.word_classes import COLOURS, NAMING

_PICTURE = r"(?:image|picture|photo|photograph)"
_IN_THE_PICTURE = (
    rf"(?:in|on|at|from) (?:the (?:\w+ ){{1,3}}of )?(?:this|the) (?:given )?{_PICTURE}"
)
_SHOWS = "shows|depicts|features|captures|displays|portrays|contains|presents|showcases|consists of"
_LEAD_INS = (
    rf"(?:{_IN_THE_PICTURE}|in the (?:foreground|front|center|centre|middle))"
    r"(?:,|(?= (?:we|i|you|there|an?|the|some|two|three) ))",
    r"(?:here )?(?:we|i|you) (?:can )?(?:see|observe)(?: that)?(?= )",
    r"i saw(?= (?:an?|some|two|three) )",
    r"there(?: is| are|'s)(?= )",
    rf"(?:this |the |an? )?{_PICTURE} (?:{_SHOWS}|is of|is(?= an? ))(?= )",
    rf"(?:(?:this|it|here)(?: is|'s) )?(?:an? |the )?{_PICTURE} (?:of|showing|depicting)(?= )"
    r"(?!.* (?:hangs|hanging|hung|framed|pinned)\b)",  # then the picture is a thing in the scene
    r"(?:this is|these are)(?= (?:an?|some|two|three) )",
    r"(?:caption|answer|description):",
)
_LEAD_IN = re.compile("|".join(_LEAD_INS), re.IGNORECASE)
_LEAD_OUT = re.compile(rf",? in (?:the (?:\w+ ){{1,3}}of )?(?:this|the) {_PICTURE}(?=\.?$)")
_PREAMBLE = re.compile(r"\s*(?:[^\n.]*:[ *]*\n\s*)?(?:(?:\d\.|[-*•])(?: |$))?")  # "Sure:\n1. "
_WHICH_PICTURE = "this|the|first|second|left|right|other|same|two|edited|outdoor|indoor|zoomed in"
_ABOUT_THE_PICTURE = re.compile(
    rf"\b(?:{_WHICH_PICTURE}) {_PICTURE}s?\b|^an? {_PICTURE}(?! frame)\b|\b(?:we|i) (?:can )?see\b",
    re.IGNORECASE,
)
_ABBREVIATION = (
    r"(?<!\b(?:St|Mt|Mr|Ms|Dr|No|vs))(?<!\bMrs)(?<!\.[A-Za-z])"
    r"(?!(?<= [A-Z])\. (?!(?:A|An|The|It|In|There|This|He|She|They)\b))"  # an initial
)
_SENTENCE_END = re.compile(rf"""(?:{_ABBREVIATION}\.|[!?])["”')]?(?=\s)|[{STOPS}]|(?=\n)""")
_PLAIN_END = re.compile(r" [a-z]{2,}\.$")
_CLAUSE_START = re.compile(
    r"[,;:]| (?=(?:and|but|with|while|which|that|who|as|in|on|at|near|against|under) )"
)
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_CLOSED = re.compile(rf"""[.!?{STOPS}]["”')]?$""")
_SPLICED_DOING = re.compile(r", (?:he|she|it|they) (?:is|are) (?=\w+ing )")
_SPLICE = re.compile(
    r"^((?:An?|The|Two) [^,]*(?: is| are|ing) [^,]*), "
    r"(?=(?:he|she|it|they|there|(?:the|an?|his|her)(?: \w+){1,2}) (?:is|are|has|have) )"
)
_MARKUP = re.compile(r"\n\s*(?:[*#•-]|\d+\.)")
_SAID_TWICE = re.compile(r"\b([a-z]{2,})(?:,? \1\b(?!-))+")
_COLOUR = f"(?:{'|'.join(sorted(COLOURS))})"
_COLOUR_TWICE = re.compile(rf"\b({_COLOUR}) and (?:{_COLOUR} and )?\1 ")
_COLOUR_WORD = re.compile(rf"\b({_COLOUR})[ -]colou?r(?:ed)?(?= [a-z])(?! (?:and|on|in|with) )")
_WITH_COLOURS = re.compile(rf" with ({_COLOUR}(?:(?:,|,? and) {_COLOUR})*) colou?rs\b")
_VAGUE = re.compile(
    r"\b(?:persons|(?:some|few|other) (?:\w+ )?(?:objects?|items?|things)|no other|not visible)\b"
)
FEWEST_WORDS = 3


def has_whole_sentence(text: str) -> bool:
    """Some full stops count only once something follows them, since "3." may become "3.5"."""
    if _PLAIN_END.search(text) and not len(re.findall('["“”(]', text)) % 2:
        text += " "
    return _SENTENCE_END.search(_PREAMBLE.sub("", text, count=1)) is not None


def first_sentence(text: str) -> str:
    """Without "In this image we can see", and of any length."""
    text = _PREAMBLE.sub("", text, count=1).strip()
    end = _SENTENCE_END.search(text)
    sentence = _BLANKS.sub(" ", text[: end.end()] if end else text).strip()
    if sentence.startswith(('"', "“")) and len(re.findall('["“”]', sentence.rstrip('"”'))) == 1:
        sentence = sentence.strip('"“”')
    while lead_in := _LEAD_IN.match(sentence):
        sentence = sentence[lead_in.end() :].lstrip()
    if sentence.rpartition(" ")[2] in UNFINISHED:  # the model ran out of tokens
        sentence = _without_loose_end(sentence.split())
    return _finished(_LEAD_OUT.sub("", sentence))


def sentences(text: str) -> list[str]:
    """Each as `first_sentence` gives it, the last also if it has no full stop."""
    ends = [end.end() for end in _SENTENCE_END.finditer(text)]
    pieces = (text[start:end] for start, end in pairwise([0, *ends, len(text)]))
    return [sentence for sentence in map(first_sentence, pieces) if sentence]


def whole_sentences(text: str) -> list[str]:
    """Of a long reply: its prose, up to where it broke off or turned to headings and lists."""
    prose = _MARKUP.split(_PREAMBLE.sub("", text, count=1))[0].strip()
    found = sentences(prose)
    return found if _CLOSED.search(prose) else found[:-1]


def mended(sentence: str) -> str:
    """Without a word said twice running, "black color", or clauses that only a comma joins."""
    sentence = _SPLICE.sub(r"\1, and ", _SPLICED_DOING.sub(", ", sentence))
    sentence = _WITH_COLOURS.sub(_in_new_colours, sentence)
    return _COLOUR_WORD.sub(r"\1", _SAID_TWICE.sub(r"\1", sentence))


def _in_new_colours(listed: re.Match[str]) -> str:
    said = re.findall(r"\w+", listed.string[: listed.start()].lower())
    return "" if set(re.findall(_COLOUR, listed[1])) <= set(said) else f" in {listed[1]}"


def reads_well(sentence: str) -> bool:
    """False for what no person would write: a stutter, a loose end, or talk of the picture."""
    words = re.findall(r"[\w'’-]+", sentence.lower())
    if not words or words[-1] in UNFINISHED | NAMING or speaks_of_the_picture(sentence):
        return False
    return not stutters(sentence) and not _VAGUE.search(sentence) and sentence.count('"') % 2 == 0


def stutters(sentence: str) -> bool:
    """Whether it says a word twice running, or names a colour or thing twice as if it were new."""
    if mended(sentence) != sentence or _COLOUR_TWICE.search(sentence):
        return True
    things = [
        joined(phrase.thing).lower() for phrase in phrases(sentence) if phrase.names_something
    ]
    things = [re.sub(r"^(?:an?|the|his|her|their|its) ", "", thing) for thing in things]
    return len(set(things)) < len(things)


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
    return _finished(_without_loose_end(words))


def _without_loose_end(words: list[str]) -> str:
    while len(words) > 1 and words[-1].lower().strip(",;:") in FUNCTION_WORDS:
        words = words[:-1]
    return " ".join(words)


def _finished(sentence: str) -> str:
    sentence = sentence.strip(" ,;:-–—")
    if not any(map(str.isalnum, sentence)):
        return ""
    return capitalized(sentence) + ("" if _CLOSED.search(sentence) else full_stop(sentence))
