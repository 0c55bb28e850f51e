"""Puts the parts of a report into one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from tellapart.metrics.scores import Scores
from tellapart.report import plot
from tellapart.report.gallery import Gallery, to_script_json
from tellapart.report.score_table import score_rows
from tellapart.text.function_words import FUNCTION_WORDS
from tellapart.version import __version__


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    systems: Sequence[str]  # those whose captions the gallery holds
    styles: Mapping[str, int]  # each system's colour, dash and marker
    gallery: Gallery
    scores: Scores | None = None
    charts: Sequence[plot.Chart] = ()
    curves: Sequence[plot.Chart] = ()
    notes: Sequence[str] = ()

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("tellapart.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.globals["plot"] = plot
        environment.filters["tick"] = lambda value: f"{round(value, 9):z,.10g}".replace("-", "−")
        script = _asset("gallery.js")
        data = {
            "systems": list(self.systems),
            "hasPictures": self.gallery.pictures > 0,
            "functionWords": sorted(FUNCTION_WORDS),
            "sets": self.gallery.sets,
            "images": self.gallery.images,
        }
        return environment.get_template("report.html").render(
            page=self,
            rows=score_rows(self.scores) if self.scores is not None else [],
            version=__version__,
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=to_script_json(data),
        )


def _asset(name: str) -> str:
    return (files("tellapart.report") / "templates" / name).read_text(encoding="utf-8")
