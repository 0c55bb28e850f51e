"""Write the HTML report: for ``tellapart report``, and for ``run`` and ``caption``."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from tellapart.data import Dataset
from tellapart.errors import ConfigError
from tellapart.metrics.scores import Scores
from tellapart.metrics.significance import RESAMPLES
from tellapart.ngrams import IdfTable, Sentence
from tellapart.report import charts
from tellapart.report.gallery import MOST_LOOK_ALIKES, Entry, build_gallery
from tellapart.report.page import Page
from tellapart.similar import SimilarSets, caption_weights
from tellapart.storage import StrPath, refuse_to_overwrite, write_text
from tellapart.text.tokenizer import tokenize_all
from tellapart.workflows.comparison import (
    Comparison,
    Similar,
    Systems,
    cider_between,
    read_comparison,
)
from tellapart.workflows.score import Captions


def make_report(
    data: Dataset | Captions,
    results: Captions,
    out: StrPath,
    *,
    similar: Similar = None,
    split: str | None = None,
    subset: bool = False,
    images: StrPath | None = None,
    metrics: str | Iterable[str] | None = None,
    judge: str | None = None,
    sample: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Scores:
    """Score systems, write one HTML file that shows them side by side, and return the scores.

    Args:
        data: The human captions: a dataset's folder, a caption file, or ``{id: [captions]}``.
        results: One system or several, as for ``score``. The first is the baseline.
        out: The HTML file to write.
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        split: Use only this split. Results that cover exactly one split need not name it.
        subset: Use the images that all systems have, where otherwise a gap is an error.
        images: The folder of the images, if it is not the dataset's.
        metrics: As for ``score``. CIDEr and CIDErBtw are always there.
        judge: An image-text model, which adds recall and look-alike accuracy.
        sample: Show only this many sets, drawn at random. Fewer sets get sharper pictures.
        device: Where the judge runs.
        overwrite: Replace ``out`` if it exists.
    """
    refuse_to_overwrite(Path(out), overwrite)
    if sample is not None and sample < 1:
        raise ConfigError(f"--sample must be at least 1, not {sample}.")
    if metrics is not None:
        metrics = [*([metrics] if isinstance(metrics, str) else metrics), "ciderbtw"]
    given = read_comparison(data, results, similar, split=split, subset=subset, images=images)
    scores = given.score(metrics, judge, RESAMPLES, device)
    write_report(Path(out), given.dataset, given.systems, given.similar, scores, sample=sample)
    return scores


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
    return cider_between(given.score("ciderbtw"))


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
