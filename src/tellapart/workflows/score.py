"""Score captions against references: what ``tellapart score`` and ``tellapart.score`` do."""

import gc
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

from tellapart.data import Dataset, as_references
from tellapart.errors import ConfigError, DataError, name_some, warn
from tellapart.metrics import checks
from tellapart.metrics.catalogue import DEFAULT, RETRIEVAL, keys_named
from tellapart.metrics.ciderbtw import IDF_SOURCES
from tellapart.metrics.corpus import Candidates, References
from tellapart.metrics.judging import Judge
from tellapart.metrics.neighbours import Neighbours
from tellapart.metrics.scores import Scores, signature_of
from tellapart.metrics.significance import MOST_RESAMPLES, RESAMPLES
from tellapart.metrics.summary import summarise
from tellapart.metrics.tokenizing import Tokenize, Tokenizer
from tellapart.ngrams import IdfTable, Sentence
from tellapart.similar import SimilarSets, by_cider
from tellapart.storage import StrPath
from tellapart.version import __version__
from tellapart.workflows.score_inputs import read_sets, read_systems
from tellapart.workflows.score_metrics import MetricSet

Captions = StrPath | Mapping[Any, Any] | Sequence[Any]

K = 5


def score(
    references: Dataset | Captions,
    candidates: Captions,
    *,
    similar: SimilarSets | StrPath | Mapping[Any, Any] | None = None,
    k: int | None = None,
    metrics: str | Iterable[str] | None = None,
    split: str | None = None,
    subset: bool = False,
    idf: IdfTable | StrPath | None = None,
    btw_idf: str | None = None,
    tokenizer: str | Tokenize | None = None,
    judge: str | Judge | None = None,
    images: StrPath | None = None,
    bootstrap: int | None = None,
    seed: int = 0,
    per_image: bool = False,
    device: str = "auto",
) -> Scores:
    """Score one system, or several side by side. Scores are x 100, as papers print them.

    Args:
        references: A path, ``{id: [captions]}``, or a list of each image's captions.
        candidates: One system (a path, ``{id: caption}``, a list of captions or of COCO
            results), or several (a list of paths, or ``{name: system}``).
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        k: How many similar images count: by default 5, or all of those given.
        metrics: Names such as ``"bleu,cider"`` or ``["default", "meteor"]``.
        split: Use only this split of the references.
        subset: Score the images that all systems have, where otherwise a gap is an error.
        idf: A table from ``idf_table``, or its file. A score then does not depend on the batch.
        btw_idf: CIDErBtw's idf: from the ``"similar"`` sets (the default without ``idf``), or
            the same as ``"cider"``'s.
        tokenizer: ``"ptb"``, ``"whitespace"``, ``"characters"``, or a function.
        judge: An image-text model's name, or an object that scores captions against all images
            of the references. It adds recall and look-alike accuracy to the default metrics.
        images: The folder of the images, for the judge.
        bootstrap: How many resamples: by default 1,000 for several systems, and none for one.
        seed: For the bootstrap.
        per_image: Keep each image's scores, in ``systems[i].per_image``.
        device: Where the judge runs.
    """
    keys = _keys(metrics, has_images=judge is not None or images is not None)
    _check_options(k, btw_idf, bootstrap, seed)
    words = Tokenizer.of(tokenizer)
    table = _given_table(idf, words)
    needs_sets = not keys.isdisjoint({"ciderbtw", "lookalike"})
    with _collector_paused():
        dataset = as_references(references, split)
        captions = read_systems(candidates, dataset, subset=subset)
        ids = list(next(iter(captions.values())))

        sets = None
        if needs_sets and similar is not None:
            sets = read_sets(similar, dataset, ids)
            sets = sets if k is None else sets.top(k)
        pool = list(dict.fromkeys(chain(ids, *sets.neighbours.values()))) if sets else ids
        texts = _texts(dataset, pool)
        sentences = _reference_words(dataset.source, texts, words)
        corpus = References(sentences[: len(ids)], sentences[len(ids) :], table)
        systems = [_candidates(name, own, words, corpus, keys) for name, own in captions.items()]
    if needs_sets and sets is None and len(ids) > 1:
        sets = by_cider(ids, sentences, k or min(K, len(ids) - 1))

    neighbours = Neighbours.of(sets, pool) if sets else None
    btw_idf = btw_idf or ("cider" if table else "similar")
    chosen = MetricSet(keys, dataset, pool, corpus, neighbours, btw_idf, judge, images, device)
    if metrics is None and judge is not None and chosen.judging.judge.is_clip:
        keys.add("clipscore")
    measured = chosen.measure(systems)

    resamples = RESAMPLES * (len(systems) > 1) if bootstrap is None else bootstrap
    resamples *= len(ids) > 1
    settings: dict[str, object] = {"tellapart": __version__, "images": len(ids)}
    settings |= {"refs": _digest(texts), "tok": words.name}
    for metric in measured.statistics:
        settings |= metric.signature()
    if resamples:
        settings |= {"bootstrap": resamples, "seed": seed}
    summaries = summarise(
        measured.statistics,
        keys,
        list(captions),
        ids,
        resamples=resamples,
        seed=seed,
        per_image=per_image,
    )
    return Scores(signature_of(settings), summaries, measured.skipped)


def idf_table(
    references: Dataset | Captions,
    *,
    split: str | None = None,
    tokenizer: str | Tokenize | None = None,
) -> IdfTable:
    """The idf of these references, to ``save`` or to give to ``score`` for a few images."""
    words = Tokenizer.of(tokenizer)
    dataset = as_references(references, split)
    sentences = _reference_words(dataset.source, _texts(dataset, dataset.ids), words)
    return replace(IdfTable.from_documents(sentences), tokenizer=words.name)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes many small lists and no cycles; looking for cycles would only take time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _keys(metrics: str | Iterable[str] | None, *, has_images: bool) -> set[str]:
    if metrics is not None:
        return keys_named(metrics)
    return {*DEFAULT, *RETRIEVAL} if has_images else set(DEFAULT)


def _check_options(k: int | None, btw_idf: str | None, bootstrap: int | None, seed: int) -> None:
    if k is not None and k < 1:
        raise ConfigError(f"k, the size of a similar set, must be at least 1, not {k}.")
    if btw_idf not in (None, *IDF_SOURCES):
        raise ConfigError(f"CIDErBtw's idf is {' or '.join(IDF_SOURCES)}, not {btw_idf!r}.")
    if bootstrap and not 100 <= bootstrap <= MOST_RESAMPLES:
        raise ConfigError(
            f"The bootstrap takes 100 to {MOST_RESAMPLES:,} resamples, or 0 for none, not "
            f"{bootstrap}."
        )
    if seed < 0:
        raise ConfigError(f"The seed must be 0 or more, not {seed}.")


def _given_table(idf: IdfTable | StrPath | None, words: Tokenizer) -> IdfTable | None:
    table = IdfTable.load(idf) if isinstance(idf, str | os.PathLike) else idf
    if table is not None and not isinstance(table, IdfTable):
        raise ConfigError("idf must be a table from idf_table(), or the path of a saved one.")
    if table and table.tokenizer not in (None, words.name):
        warn(
            f"The idf table was made with the tokenizer {table.tokenizer}, and these captions are "
            f"split by {words.name}. Words that they spell differently count as very rare."
        )
    return table


def _texts(dataset: Dataset, ids: Sequence[str]) -> dict[str, Sequence[str]]:
    captions = {example.id: example.captions for example in dataset.examples}
    if bare := [image for image in ids if not captions[image]]:
        raise DataError(f"{dataset.source} has no references for {name_some(bare)}. Add some.")
    return {image: captions[image] for image in ids}


def _reference_words(
    source: str, texts: Mapping[str, Sequence[str]], words: Tokenizer
) -> list[list[Sentence]]:
    sentences = words.words(source, texts)
    checks.warn_of_empty_references(source, sentences)
    return list(sentences.values())


def _candidates(
    name: str, captions: Mapping[str, str], words: Tokenizer, corpus: References, keys: set[str]
) -> Candidates:
    sentences = words.words(name, {image: [text] for image, text in captions.items()})
    candidates = Candidates(list(captions.values()), [one for (one,) in sentences.values()], corpus)
    checks.warn_of_odd_candidates(name, list(captions), candidates)
    if "cider" in keys:
        checks.warn_of_length_penalty(name, candidates)
    return candidates


def _digest(references: Mapping[str, Sequence[str]]) -> str:
    """A short hash of the references, whatever their order and ids."""
    text = "\1".join(sorted("\0".join(sorted(captions)) for captions in references.values()))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:10]
