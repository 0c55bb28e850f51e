"""What models write around a caption: their reasoning, tags, and start and end markers."""

import re

# Each tag that opens reasoning, with the one that closes it.
REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>": "<channel|>",  # Gemma 4
}
_OPENS, _CLOSES = (
    "|".join(map(re.escape, tags)) for tags in zip(*REASONING_TAGS.items(), strict=True)
)
_REASONING = re.compile(f"({_CLOSES})|{_OPENS}", re.I)
_ANSWER = re.compile(r"<(/?)(?:answer|caption)>", re.I)
_MARKER = re.compile(r"<(?:start|end|[bes]os|pad|/?s|end_of_[a-z]{1,12}|\|[a-z_]{1,20}\|)>", re.I)


def has_wrappers(text: str) -> bool:
    may_have = "<" in text or "[" in text or "◁" in text
    return may_have and any(tag.search(text) for tag in (_REASONING, _ANSWER, _MARKER))


def has_reasoning(text: str) -> bool:
    return bool(_REASONING.search(text))


def end_of_reasoning(text: str) -> str:
    """What closes the reasoning that the text stops in, or nothing if it stops in none."""
    tags = [match[0] for match in _REASONING.finditer(text)]
    if not tags or not (closing := REASONING_TAGS.get(tags[-1].lower())):
        return ""
    return closing.upper() if tags[-1].isupper() else closing


def without_wrappers(text: str) -> str:
    """The caption alone: no reasoning, no markers, and only the last answer if it has tags."""
    if not has_wrappers(text):
        return text
    return " ".join(_MARKER.sub(" ", _answer_in(without_reasoning(text))).split())


def without_reasoning(text: str) -> str:
    """A prompt may hold the opening tag, and a reply that was cut short lacks the closing one."""
    first, *rest = _REASONING.split(text)
    closes, pieces = rest[::2], rest[1::2]
    before = "" if closes and closes[0] else first
    return " ".join(
        [before, *(piece for closing, piece in zip(closes, pieces, strict=True) if closing)]
    )


def _answer_in(text: str) -> str:
    first, *rest = _ANSWER.split(text)
    inside = [piece for slash, piece in zip(rest[::2], rest[1::2], strict=True) if not slash]
    return inside[-1] if inside else first
