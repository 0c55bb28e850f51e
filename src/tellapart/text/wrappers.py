"""What models write around a caption: their reasoning, tags, and start and end markers."""

import re

_REASONING = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)
_ANSWER = re.compile(r"<(/?)(?:answer|caption)>", re.I)
_MARKER = re.compile(r"<(?:start|end|[bes]os|pad|/?s|end_of_[a-z]{1,12}|\|[a-z_]{1,20}\|)>", re.I)


def has_wrappers(text: str) -> bool:
    return "<" in text and any(tag.search(text) for tag in (_REASONING, _ANSWER, _MARKER))


def without_wrappers(text: str) -> str:
    """The caption alone: no reasoning, no markers, and only the last answer if it has tags."""
    if not has_wrappers(text):
        return text
    return " ".join(_MARKER.sub(" ", _answer_in(_without_reasoning(text))).split())


def _without_reasoning(text: str) -> str:
    """A prompt may hold the opening tag, and a reply that was cut short lacks the closing one."""
    first, *rest = _REASONING.split(text)
    closes, pieces = rest[::2], rest[1::2]
    before = "" if closes and closes[0] else first
    return " ".join(
        [before, *(piece for slash, piece in zip(closes, pieces, strict=True) if slash)]
    )


def _answer_in(text: str) -> str:
    first, *rest = _ANSWER.split(text)
    inside = [piece for slash, piece in zip(rest[::2], rest[1::2], strict=True) if not slash]
    return inside[-1] if inside else first
