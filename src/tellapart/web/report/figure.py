"""A paper's qualitative figure: pictures beside their look-alikes, over each system's captions."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator, Sequence, Set
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager, get_font
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from tellapart.core.errors import DataError, name_some
from tellapart.core.storage import atomic_path
from tellapart.data import Example, match_ids
from tellapart.data.images import load_image
from tellapart.scoring.appraisal import content_words
from tellapart.scoring.comparison import Comparison
from tellapart.text.tokenizer import tokenize_unspaced
from tellapart.web.report.gallery import MOST_LOOK_ALIKES

# In points. The width is that of both columns of a conference paper.
_WIDTH, _NAMES, _GAP, _SIZE, _LINE = 495, 54, 5, 7, 8.5
_MARK, _TARGET = "#ffe28a", "#e8eefa"
_STYLE: dict[Any, Any] = {
    "font.size": _SIZE,
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "image.composite_image": False,
}


def write_figure(out: Path, given: Comparison, show: Sequence[str]) -> None:
    examples = {example.id: example for example in given.dataset.examples}
    ids = match_ids(show, given.dataset)
    if unknown := [name for name in show if ids.get(name) not in given.similar.neighbours]:
        known = name_some(given.similar.neighbours, 3)
        raise DataError(f"--show: no captioned image is {name_some(unknown)}. Ids are {known}.")
    sets = [[ids[name], *given.similar.neighbours[ids[name]][:MOST_LOOK_ALIKES]] for name in show]
    texts = [own.get(image, "") for own in given.systems.values() for image in chain(*sets)]
    with mpl.rc_context(_STYLE | {"font.family": _fonts_for("".join([*given.systems, *texts]))}):
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        column, y = (_WIDTH - _NAMES) / max(3, *map(len, sets)), 0.0
        for members in sets:
            y = _draw_set(axes, given, [examples[image] for image in members], column, y) + _GAP
        right = _NAMES + column * max(map(len, sets))
        axes.set(xlim=(0, right), ylim=(y - _GAP, 0))
        axes.set_axis_off()
        figure.set_size_inches(right / 72, (y - _GAP) / 72)
        with atomic_path(out) as scratch:
            figure.savefig(scratch, format=out.suffix[1:].lower(), dpi=300)


def _fonts_for(text: str) -> list[str]:
    """Arial's widths, which an SVG's viewer will have too; then fonts for what those lack."""
    paths = {
        font.name: font.fname
        for font in sorted(fontManager.ttflist, key=lambda font: font.fname)
        if (font.style, font.weight) == ("normal", 400) and "Last Resort" not in font.name
    }
    fonts, lacking = [], set(map(ord, "".join(f"a{text}".split())))
    for name in filter(paths.__contains__, ["Arial", "Liberation Sans", "DejaVu Sans", *paths]):
        if lacking and (has := lacking & get_font(paths[name]).get_charmap().keys()):
            fonts.append(name)
            lacking -= has
    return [*fonts, "sans-serif"]


def _draw_set(
    axes: Axes, given: Comparison, members: Sequence[Example], column: float, top: float
) -> float:
    """Return where it ends."""
    if lost := [one.file_name or one.id for one in members if one.path is None]:
        raise DataError(f"The figure lacks {name_some(lost)}. Give their folder with --images.")
    pictures = [load_image(one.path) for one in members if one.path]
    lefts, width = [_NAMES + _GAP / 2 + column * n for n in range(len(members))], column - _GAP
    height = width * min(1, max(picture.height / picture.width for picture in pictures))
    y = top + _LINE + _GAP / 2
    for place, (picture, x) in enumerate(zip(pictures, lefts, strict=True)):
        _draw_text(axes, f"Look-alike {place}" if place else "Target", x, top + 1, width)
        scale = min(width / picture.width, height / picture.height)
        extent = x, x + scale * picture.width, y + scale * picture.height, y
        picture.thumbnail((1024, 1024))
        axes.imshow(picture, extent=extent, aspect="auto")
    y += height + _GAP / 2
    # Without references the captions stand in for them, as in the gallery.
    sources = [e.captions or [own.get(e.id, "") for own in given.systems.values()] for e in members]
    known = [content_words(chain(*map(tokenize_unspaced, texts))) for texts in sources]
    for name, captions in given.systems.items():
        axes.hlines(y, 0, lefts[-1] + column - _GAP / 2, colors="0.7", linewidths=0.4)
        ends = [_draw_text(axes, name, 0, y + 2, _NAMES - _GAP)]
        for one, own, x in zip(members, known, lefts, strict=True):
            most = 1 + (len(members) - 1) // 4
            telling = {w for w in own if sum(w in words for words in known) <= most < len(known)}
            ends.append(_draw_text(axes, captions.get(one.id, "–"), x, y + 2, width, telling))
        y = max(ends) + 2
    axes.add_patch(Rectangle((_NAMES, top), column, y - top, color=_TARGET, lw=0, zorder=-1))
    return y


def _draw_text(
    axes: Axes, text: str, x: float, y: float, width: float, telling: Set[str] = frozenset()
) -> float:
    """Each line is one piece of text, so that it can be searched and edited. Return the bottom."""
    directions = (unicodedata.bidirectional(letter) for letter in text if letter.isalpha())
    sign, x = (1, x) if next(directions, "L") == "L" else (-1, x + width)
    for line in _wrapped(" ".join(text.split()), width):
        axes.text(x, y + _SIZE - 0.5, line, ha="left" if sign > 0 else "right")
        end = 0
        for token in tokenize_unspaced(re.sub("[-/]", " ", line)):
            if (start := line.lower().find(token, end)) >= 0:
                end = start + len(token)
                if content_words([token]) & telling:
                    right, length = _width(line[:end]), _width(line[start:end])
                    corner = x + sign * (right + 0.5), y + 0.5
                    axes.add_patch(
                        Rectangle(corner, -sign * (length + 1), _LINE - 0.7, color=_MARK, lw=0)
                    )
        y += _LINE
    return y


def _wrapped(text: str, width: float) -> Iterator[str]:
    while text:
        end = max(
            1, bisect(range(1, min(len(text), 99) + 1), width, key=lambda n: _width(text[:n]))
        )
        if end < len(text) and (words := re.match(r".+(?:[-_/](?=.)| )", text[: end + 1])):
            end = words.end()
        yield text[:end].rstrip()
        text = text[end:].lstrip()


def _width(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(), ismath=False)[0]
