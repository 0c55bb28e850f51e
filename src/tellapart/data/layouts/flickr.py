"""Flickr8k's and Flickr30k's token files, ``name.jpg#0<tab>A caption .``, and their split lists."""

import re

from tellapart.data.layouts.entry import Entry, as_caption
from tellapart.data.names import IMAGE_SUFFIXES, is_image_name

_TOKEN_LINE = re.compile(r'([^\t#,;|"]+)(?<! )#\d+(?:[ \t]++([^\t]*)|$)')
# Tutorials save the same file without the numbers, and with a space for the tab.
_SPACED_LINE = re.compile(r'([^\s,;|"]*(?:\d|\.[a-zA-Z]{3,4}))(?: +(?![ ,;|])([^\t]*)|$)')
_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_TABLE_ROW = re.compile(rf'(?:(?:{_SUFFIX})(?:#\d+)?|^[^\s#]*\d)"? *[\t,;|]', re.IGNORECASE)


def read_token_file(text: str) -> list[Entry] | None:
    """None means another layout, or a token file that a spreadsheet has made a table of."""
    lines = list(filter(None, map(str.strip, text.split("\n"))))
    # In "2024-05-01 12.30.jpg,A cat", the space is part of the name.
    could_be_spaced = not any(_TABLE_ROW.search(line[:500]) for line in lines[:30])
    return _read_lines(lines, _TOKEN_LINE) or (
        _read_lines(lines, _SPACED_LINE) if could_be_spaced else None
    )


def _read_lines(lines: list[str], pattern: re.Pattern[str]) -> list[Entry] | None:
    entries: list[Entry] = []
    titles = 0
    for line in lines:
        if match := pattern.fullmatch(line):
            name = match[1]
            caption = as_caption(_unquoted(match[2] or ""))
            entries.append(Entry(name, [caption], name if is_image_name(name) else None))
        else:
            titles += 1
            if entries or titles > 3 or _TABLE_ROW.search(line):
                return None
    captioned = sum(bool(entry.captions[0]) for entry in entries)
    return entries if 2 * captioned > len(entries) and captioned >= titles else None


def _unquoted(caption: str) -> str:
    """Undo the quoting that a spreadsheet adds; the original files have none."""
    if caption.startswith('"') and re.fullmatch(r'"(?>(?:[^"]++|"")*)"', caption):
        return caption[1:-1].replace('""', '"')
    return caption


def read_split_list(text: str) -> list[str] | None:
    """The images that a file such as ``Flickr_8k.devImages.txt`` lists; None if it is no list."""
    names = [line.strip() for line in text.split("\n") if line.strip()]
    listed = sum(is_image_name(name) or not re.search(r"[\s,;|]", name) for name in names)
    return names if 2 * listed > len(names) else None
