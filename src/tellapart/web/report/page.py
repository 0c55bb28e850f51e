"""Puts the parts of a report into one HTML page that needs nothing else."""

import base64
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from tellapart.core.storage import write_text
from tellapart.core.version import __version__
from tellapart.data import Dataset, Example
from tellapart.scoring.appraisal import Appraisal
from tellapart.scoring.scores import Scores
from tellapart.scoring.tables import SCALE
from tellapart.similar import SimilarSets
from tellapart.text.function_words import FUNCTION_WORDS
from tellapart.web.report import charts, glossary, plot
from tellapart.web.report.findings import opening
from tellapart.web.report.gallery import (
    MOST_LOOK_ALIKES,
    Entry,
    Gallery,
    build_gallery,
    to_script_json,
)
from tellapart.web.report.score_table import score_rows

LEAST_CHANGE = 5  # in a caption's merit, for it to count as improved or worsened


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
    merit: str = ""  # what a caption's merit is, if it has one
    too_long: Sequence[str] = ()
    roles: Mapping[str, str] = field(default_factory=dict)  # what a system is
    terms: Mapping[str, str] = field(default_factory=dict)
    stages: Mapping[str, str] = field(default_factory=dict)
    cautions: Sequence[str] = ()

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("tellapart.web.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.globals["plot"] = plot
        environment.filters["tick"] = lambda value: f"{round(value, 9):z,.10g}".replace("-", "−")
        script = environment.get_template("gallery.js").render()
        data = {
            "systems": list(self.systems),
            "functionWords": sorted(FUNCTION_WORDS),
            "leastChange": LEAST_CHANGE,
            "sets": self.gallery.sets,
            "images": self.gallery.images,
        }
        return environment.get_template("report.html").render(
            page=self,
            rows=score_rows(self.scores, self.too_long) if self.scores else [],
            opening=opening(self.scores, self.systems, self.too_long) if self.scores else [],
            scale=SCALE,
            least_change=LEAST_CHANGE,
            version=__version__,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=to_script_json(data),
        )


def write_report(
    out: Path,
    appraisal: Appraisal,
    *,
    curves: charts.Curves | None = None,
    notes: Sequence[str] = (),
    roles: Mapping[str, str] | None = None,
    stages: Mapping[str, str] | None = None,
    sample: int | None = None,
) -> None:
    """``roles`` and ``stages`` explain the names of systems and of the curves' stages."""
    given, scores, references = appraisal.given, appraisal.scores, appraisal.references
    dataset, systems, similar = given.dataset, given.systems, given.similar
    source = Path(dataset.source).name or "Captions"  # a page travels, and its path stays here
    ids = list(next(iter(systems.values())))
    names = dict.fromkeys([*systems, *(one.name for one in scores.systems), *(curves or {})])
    styles = {name: style for style, name in enumerate(names)}
    first_references = [one for image in ids for one in references[image][:1]]
    figures = [
        None if appraisal.too_long else charts.trade_off(scores, styles),
        charts.word_frequencies(appraisal.captions, first_references, styles),
    ]
    page = Page(
        title="Do the captions tell similar images apart?",
        subtitle=f"{source} · {_extent(len(ids), similar)}",
        systems=list(systems),
        styles=styles,
        gallery=build_gallery(_entries(appraisal), ids, sample=sample),
        scores=scores,
        charts=[figure for figure in figures if figure],
        curves=charts.training_curves(curves or {}, styles),
        notes=notes,
        merit=appraisal.merit_meaning,
        too_long=appraisal.too_long,
        roles=roles or {},
        terms=glossary.terms(scores, similar, any(references.values())),
        stages=stages or {},
        cautions=[text.replace(f"{dataset.source}: ", f"{source}: ") for text in scores.cautions],
    )
    write_text(out, page.html())


def write_caption_report(
    out: Path,
    paths: Mapping[str, Path],
    captions: Mapping[str, str],
    similar: SimilarSets | None,
    notes: Mapping[str, str] | None = None,
    confidences: Mapping[str, float] | None = None,
) -> None:
    """The gallery alone. A note, such as a verdict, and a confidence follow each caption."""
    neighbours = similar.neighbours if similar else {}
    entries = {
        name: Entry(
            name,
            paths.get(name),
            [other for other in neighbours.get(name, ()) if other in captions],
            [caption],
            note=(notes or {}).get(name, ""),
            confidence=(confidences or {}).get(name),
        )
        for name, caption in captions.items()
    }
    gallery = build_gallery(entries, list(entries))
    page = Page("Captions", _extent(len(entries), similar), ["caption"], {"caption": 1}, gallery)
    write_text(out, page.html())


def _extent(images: int, similar: SimilarSets | None) -> str:
    extent = f"{images:,} image{'' if images == 1 else 's'}"
    if similar and similar.k:
        shown = f", the nearest {MOST_LOOK_ALIKES} shown" if similar.k > MOST_LOOK_ALIKES else ""
        extent += f" · {similar.k} look-alike{'s' * (similar.k > 1)} for each{shown}"
    return extent


def _entries(appraisal: Appraisal) -> dict[str, Entry]:
    given = appraisal.given
    places = {image: place for place, image in enumerate(next(iter(given.systems.values())))}
    names = _file_names(given.dataset)

    def invented(image: str) -> list[list[tuple[int, int]]]:
        if given.objects is None or image not in places:
            return []
        found = (
            given.objects.invented(places[image], own[image]) for own in given.systems.values()
        )
        return [[(one.start, one.end) for one in mentions] for mentions in found]

    def entry(example: Example) -> Entry:
        return Entry(
            name=names[example.id],
            path=example.path,
            look_alikes=given.similar.neighbours.get(example.id, ()),
            captions=[captions.get(example.id) for captions in given.systems.values()],
            between=[_rounded(appraisal.between[name].get(example.id)) for name in given.systems],
            references=example.captions,
            merits=[_rounded(own.get(example.id)) for own in appraisal.merits.values()],
            invented=invented(example.id),
        )

    return {example.id: entry(example) for example in given.dataset.examples}


def _rounded(value: float | None) -> float | None:
    return value and round(value, 2)


def _file_names(dataset: Dataset) -> dict[str, str]:
    """Without the folder that all absolute paths share, which is long and may be private."""
    names = {example.id: example.file_name or example.id for example in dataset.examples}
    folders = [Path(name).parent for name in names.values() if Path(name).is_absolute()]
    shared = os.path.commonpath(folders) + os.sep if folders else ""
    return {image: name.removeprefix(shared) for image, name in names.items()}
