"""Flickr8k's and Flickr30k's token files, ``name.jpg#0<tab>A caption .``, and their split lists."""

import re

from tellapart.data.layouts.entry import Entry, Flaw, describe
from tellapart.data.names import is_image_name

_TOKEN_LINE = re.compile(r"([^\t#,;|\"]+)#\d+(?:[ \t]+(.*)|$)")
# Tutorials save the same file without the numbers, and with a space for the tab.
_SPACED_LINE = re.compile(r"([^\s,;|\"]*(?:\d|\.[a-zA-Z]{3,4}))(?: +(?![ ,;|])([^\t]*)|$)")
_MOST_TITLE_LINES = 3


def read_token_file(text: str) -> list[Entry] | None:
    """None means that the text is in another layout."""
    sample = [line.strip() for line in text.split("\n", 60)[:60] if line.strip()]
    for pattern in (_TOKEN_LINE, _SPACED_LINE):
        captioned = [match for line in sample if (match := pattern.fullmatch(line)) and match[2]]
        if 2 * len(captioned) > len(sample) or len(captioned) > len(sample) - 3 > 0:
            return _read_lines(text, pattern)
    return None


def _read_lines(text: str, pattern: re.Pattern[str]) -> list[Entry]:
    entries: list[Entry] = []
    titles = 0
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if match := pattern.fullmatch(line):
            name = match[1].strip()
            caption = _unquoted((match[2] or "").strip())
            entries.append(Entry(name, [caption], name if is_image_name(name) else None))
        elif line and not line.startswith("#"):
            titles += 1
            if entries or titles > _MOST_TITLE_LINES:
                raise Flaw(
                    f"{describe(line)} does not start with an image's name, as the other lines "
                    "do. Keep each caption on one line, after its image.",
                    f"line {number}",
                )
    return entries


def _unquoted(caption: str) -> str:
    """Undo the quoting that a spreadsheet adds; the original files have none."""
    if caption.startswith('"') and re.fullmatch(r'"(?:[^"]++|"")*+"', caption):
        return caption[1:-1].replace('""', '"').strip()
    return caption


def read_split_list(text: str) -> list[str] | None:
    """The images that a file such as ``Flickr_8k.devImages.txt`` lists; None if it is no list."""
    names = [line.strip() for line in text.split("\n") if line.strip()]
    listed = sum(is_image_name(name) or not re.search(r"[\s,;|]", name) for name in names)
    return names if 2 * listed > len(names) else None
