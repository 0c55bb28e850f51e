"""Puts the parts of a report into one HTML page that needs nothing else."""

import base64
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from tellapart.core.storage import write_text
from tellapart.core.version import __version__
from tellapart.data import Dataset, Example
from tellapart.data.reading import collector_paused
from tellapart.scoring.comparison import Comparison
from tellapart.scoring.inputs import Systems
from tellapart.scoring.objects import TrueObjects
from tellapart.scoring.scorer import ScoreOptions
from tellapart.scoring.scores import Scores, SystemScores
from tellapart.scoring.tables import SCALE
from tellapart.similar import SimilarSets, caption_weights
from tellapart.text.function_words import FUNCTION_WORDS
from tellapart.text.ngrams import Sentence
from tellapart.text.tokenizer import tokenize_all
from tellapart.web.report import charts, glossary, plot
from tellapart.web.report.findings import Merit, merit_among, opening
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
    merit: Merit | None = None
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
        script = _asset("gallery.js")
        data = {
            "systems": list(self.systems),
            "hasPictures": self.gallery.pictures > 0,
            "functionWords": sorted(FUNCTION_WORDS),
            "merit": self.merit and self.merit.name,
            "leastChange": LEAST_CHANGE,
            "sets": self.gallery.sets,
            "images": self.gallery.images,
        }
        return environment.get_template("report.html").render(
            page=self,
            rows=score_rows(self.scores) if self.scores is not None else [],
            opening=opening(self.scores, self.systems) if self.scores is not None else [],
            scale=SCALE,
            least_change=LEAST_CHANGE,
            version=__version__,
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=to_script_json(data),
        )


def _asset(name: str) -> str:
    return (files("tellapart.web.report") / "templates" / name).read_text(encoding="utf-8")


def write_report(
    out: Path,
    dataset: Dataset,
    systems: Systems,
    similar: SimilarSets,
    scores: Scores,
    *,
    curves: charts.Curves | None = None,
    notes: Sequence[str] = (),
    roles: Mapping[str, str] | None = None,
    stages: Mapping[str, str] | None = None,
    sample: int | None = None,
    objects: TrueObjects | None = None,
) -> None:
    """``dataset`` holds the captioned images and their look-alikes, located if there are files.

    ``roles`` and ``stages`` explain the names of systems and of the curves' stages.
    """
    source = Path(dataset.source).name or "Captions"  # a page travels, and its path stays here
    ids = list(next(iter(systems.values())))
    given = Comparison(dataset, systems, similar, objects)
    scored = _scored_by_image(given, scores)
    merit = merit_among(scored)
    with collector_paused():
        sentences = {example.id: tokenize_all(example.captions) for example in dataset.examples}
        entries = _entries(given, sentences, scored, merit)
    names = dict.fromkeys([*systems, *(one.name for one in scores.systems), *(curves or {})])
    styles = {name: style for style, name in enumerate(names)}
    words = {name: tokenize_all(captions.values()) for name, captions in systems.items()}
    figures = [
        charts.trade_off(scores, styles),
        charts.word_frequencies(words, [one for i in ids for one in sentences[i][:1]], styles),
    ]
    page = Page(
        title="Do the captions tell similar images apart?",
        subtitle=f"{source} · {_extent(len(ids), similar)}",
        systems=list(systems),
        styles=styles,
        gallery=build_gallery(entries, ids, sample=sample),
        scores=scores,
        charts=[figure for figure in figures if figure],
        curves=charts.training_curves(curves or {}, styles),
        notes=notes,
        merit=merit,
        roles=roles or _roles(list(systems)),
        terms=glossary.terms(scores, similar, any(sentences.values())),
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


def _roles(systems: Sequence[str]) -> dict[str, str]:
    return {systems[0]: "the others are compared with this one"} if len(systems) > 1 else {}


def _scored_by_image(given: Comparison, scores: Scores) -> list[SystemScores]:
    """The gallery's systems; scored again only if ``scores`` has nothing for each image."""
    if not scores.systems[0].per_image:
        scores = given.score(ScoreOptions(metrics="ciderbtw,cider_pick"))
    by_name = {system.name: system for system in scores.systems}
    return [by_name[name] for name in given.systems]


def _entries(
    given: Comparison,
    sentences: Mapping[str, Sequence[Sentence]],
    scored: Sequence[SystemScores],
    merit: Merit | None,
) -> dict[str, Entry]:
    places = {image: place for place, image in enumerate(next(iter(given.systems.values())))}
    neighbours = {image: given.similar.neighbours[image] for image in places}
    weights = _weights(sentences, neighbours) if all(sentences.values()) else {}
    names = _file_names(given.dataset)

    def invented(image: str) -> list[list[tuple[int, int]]]:
        if given.objects is None or image not in places:
            return []
        found = (
            given.objects.invented(places[image], own[image]) for own in given.systems.values()
        )
        return [[(one.start, one.end) for one in mentions] for mentions in found]

    def entry(example: Example) -> Entry:
        values = [system.per_image.get(example.id, {}) for system in scored]
        return Entry(
            name=names[example.id],
            path=example.path,
            look_alikes=neighbours.get(example.id, ()),
            captions=[captions.get(example.id) for captions in given.systems.values()],
            between=[own.get("ciderbtw") for own in values],
            references=example.captions,
            weights=weights.get(example.id, ()),
            merits=[merit.of(own) for own in values if merit and own],
            invented=invented(example.id),
        )

    return {example.id: entry(example) for example in given.dataset.examples}


def _file_names(dataset: Dataset) -> dict[str, str]:
    """Without the folder that all absolute paths share, which is long and may be private."""
    names = {example.id: example.file_name or example.id for example in dataset.examples}
    folders = [Path(name).parent for name in names.values() if Path(name).is_absolute()]
    shared = os.path.commonpath(folders) + os.sep if folders else ""
    return {image: name.removeprefix(shared) for image, name in names.items()}


def _weights(
    sentences: Mapping[str, Sequence[Sentence]], neighbours: Mapping[str, Sequence[str]]
) -> dict[str, list[float]]:
    """DCR's eq. 7 for the human captions, as if these images were the training split."""
    row = {image: place for place, image in enumerate(sentences)}
    captions = list(sentences.values())
    ends = np.cumsum([len(own) for own in captions])
    weights: dict[str, list[float]] = {}
    for k in {len(others) for others in neighbours.values()}:  # given sets can differ in size
        images = [image for image, others in neighbours.items() if len(others) == k]
        rows = np.zeros((len(captions), k), np.int64)
        rows[[row[i] for i in images]] = [[row[j] for j in neighbours[i]] for i in images]
        by_row = np.split(caption_weights(captions, rows, idf=None), ends)
        weights |= {image: by_row[row[image]].tolist() for image in images}
    return weights
