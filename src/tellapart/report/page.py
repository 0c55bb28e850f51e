"""Puts the parts of a report into one HTML page that needs nothing else."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from tellapart.data import Dataset
from tellapart.ngrams import IdfTable, Sentence
from tellapart.report import charts, plot
from tellapart.report.gallery import MOST_LOOK_ALIKES, Entry, Gallery, build_gallery, to_script_json
from tellapart.report.score_table import score_rows
from tellapart.scoring.comparison import Comparison, cider_between
from tellapart.scoring.inputs import Systems
from tellapart.scoring.scorer import ScoreOptions
from tellapart.scoring.scores import Scores
from tellapart.similar import SimilarSets, caption_weights
from tellapart.storage import write_text
from tellapart.text.function_words import FUNCTION_WORDS
from tellapart.text.tokenizer import tokenize_all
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


def write_report(
    out: Path,
    dataset: Dataset,
    systems: Systems,
    similar: SimilarSets,
    scores: Scores,
    *,
    curves: charts.Curves | None = None,
    notes: Sequence[str] = (),
    sample: int | None = None,
) -> None:
    """``dataset`` holds the captioned images and their look-alikes, located if there are files."""
    ids = list(next(iter(systems.values())))
    sentences = {example.id: tokenize_all(example.captions) for example in dataset.examples}
    weights = _weights(sentences, {image: similar.neighbours[image] for image in ids})
    between = _cider_between(Comparison(dataset, systems, similar), scores)
    entries = {
        example.id: Entry(
            name=example.file_name or example.id,
            path=example.path,
            look_alikes=similar.neighbours.get(example.id, ()),
            captions=[captions.get(example.id) for captions in systems.values()],
            between=[between[name].get(example.id) for name in systems],
            references=example.captions,
            weights=weights.get(example.id, ()),
        )
        for example in dataset.examples
    }
    names = dict.fromkeys([*systems, *(one.name for one in scores.systems), *(curves or {})])
    styles = {name: style for style, name in enumerate(names)}
    words = {name: tokenize_all(captions.values()) for name, captions in systems.items()}
    figures = [
        charts.trade_off(scores, styles),
        charts.word_frequencies(words, [sentences[image][0] for image in ids], styles),
    ]
    page = Page(
        title="Do the captions tell similar images apart?",
        subtitle=f"{Path(dataset.source).name or 'Captions'} · {_extent(len(ids), similar)}",
        systems=list(systems),
        styles=styles,
        gallery=build_gallery(entries, ids, sample=sample),
        scores=scores,
        charts=[figure for figure in figures if figure],
        curves=charts.training_curves(curves or {}, styles),
        notes=notes,
    )
    write_text(out, page.html())


def write_caption_report(
    out: Path,
    paths: Mapping[str, Path],
    captions: Mapping[str, str],
    similar: SimilarSets | None,
) -> None:
    """The gallery alone, for images that have no human captions and so no scores."""
    neighbours = similar.neighbours if similar else {}
    entries = {
        name: Entry(
            name,
            paths.get(name),
            [other for other in neighbours.get(name, ()) if other in captions],
            [caption],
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
        extent += f" · similar sets: {similar.method}, K = {similar.k}{shown}"
    return extent


def _cider_between(given: Comparison, scores: Scores) -> dict[str, dict[str, float]]:
    """Each system's CIDErBtw for each image; scored again only if ``scores`` lacks it."""
    known = cider_between(scores)
    if all(known.get(name) for name in given.systems):
        return known
    return cider_between(given.score(ScoreOptions(metrics="ciderbtw")))


def _weights(
    sentences: Mapping[str, Sequence[Sentence]], neighbours: Mapping[str, Sequence[str]]
) -> dict[str, list[float]]:
    """DCR's eq. 7 for the human captions, as if these images were the training split."""
    row = {image: place for place, image in enumerate(sentences)}
    captions = list(sentences.values())
    idf = IdfTable.from_documents(captions)
    ends = np.cumsum([len(own) for own in captions])
    weights: dict[str, list[float]] = {}
    for k in {len(others) for others in neighbours.values()}:  # given sets can differ in size
        images = [image for image, others in neighbours.items() if len(others) == k]
        rows = np.zeros((len(captions), k), np.int64)
        rows[[row[i] for i in images]] = [[row[j] for j in neighbours[i]] for i in images]
        by_row = np.split(caption_weights(captions, rows, idf), ends)
        weights |= {image: by_row[row[image]].tolist() for image in images}
    return weights
