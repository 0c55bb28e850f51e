"""The plain lines of a reply that is JSON, Markdown, or one inside the other."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from pydantic_core import from_json

ITEM = "- "  # starts a line of a list
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_LABEL = re.compile(r"\*\*[^*]+(?::\*\*|\*\*:)")
_TITLE = re.compile(r"\*\*[^*.]+\*\*")
_ANNOUNCEMENT = re.compile(r"(?:^|(?<=[.!?。！]))[^.!?。！]*[:：]$")


def passages(reply: str) -> list[str]:
    """Without labels, and without headings unless there is nothing else."""
    prose: list[str] = []
    headings: list[str] = []
    for text in _strings(reply):
        is_heading, lists = False, 0
        for block in _MARKDOWN.parse(text):
            lists += block.nesting * (block.tag == "li")
            for line in "\n".join(_strings(block.content)).splitlines():
                if plain := _plain(line):
                    own = headings if is_heading or _TITLE.fullmatch(line.strip()) else prose
                    own.append(ITEM * bool(lists) + plain)
            is_heading = block.type == "heading_open"
    return prose or headings


def _plain(line: str) -> str:
    line = line.strip()
    [inline] = _MARKDOWN.parseInline(line[label.end() :] if (label := _LABEL.match(line)) else line)
    return _ANNOUNCEMENT.sub("", "".join(t.content for t in inline.children or ()).strip()).strip()


def _strings(text: str) -> list[str]:
    """Those in it if it is JSON, which may have broken off, and else itself."""
    if not re.match(r'\s*(?:\{|\[\s*["{])', text):
        return [text]
    try:
        return list(
            _values(from_json(text.encode(errors="replace"), allow_partial="trailing-strings"))
        )
    except ValueError:
        return []


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [one for key, one in value.items() if "caption" in key] or list(value.values())
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for one in value:
            yield from _values(one)
