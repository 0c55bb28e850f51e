"""How systems are scored: read, tokenize, find similar sets, measure, resample."""

import gc
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from tellapart.data import Dataset, as_references, locate_images
from tellapart.errors import ConfigError, DataError, DependencyError, name_some, warn
from tellapart.ngrams import IdfTable, Sentence
from tellapart.ngrams.ragged import Floats
from tellapart.registry import METRICS
from tellapart.scoring import checks
from tellapart.scoring.bootstrap import MOST_RESAMPLES, RESAMPLES, summarise
from tellapart.scoring.corpus import Candidates, Judge, Judging, Neighbours, References
from tellapart.scoring.inputs import CaptionSource, Similar, read_sets, read_systems
from tellapart.scoring.metrics import DEFAULT, RETRIEVAL, column_of, in_order, keys_named
from tellapart.scoring.metrics.base import Context, Metric, UndefinedMetric
from tellapart.scoring.metrics.cider import IDF_SOURCES
from tellapart.scoring.scores import Scores, signature_of
from tellapart.scoring.tokenizing import Tokenize, Tokenizer
from tellapart.similar import by_cider
from tellapart.storage import StrPath
from tellapart.version import __version__

K = 5


@dataclass(frozen=True)
class ScoreOptions:
    """`tellapart.score` describes each."""

    similar: Similar = None
    k: int | None = None
    metrics: str | Iterable[str] | None = None
    split: str | None = None
    subset: bool = False
    idf: IdfTable | StrPath | None = None
    btw_idf: str | None = None
    tokenizer: str | Tokenize | None = None
    judge: str | Judge | None = None
    images: StrPath | None = None
    bootstrap: int | None = None
    seed: int = 0
    per_image: bool = False
    open_judge: Callable[[str, Dataset], Judge] | None = None  # by name, for these images

    def __post_init__(self) -> None:
        if self.k is not None and self.k < 1:
            raise ConfigError(f"k, the size of a similar set, must be at least 1, not {self.k}.")
        if self.btw_idf not in (None, *IDF_SOURCES):
            raise ConfigError(
                f"CIDErBtw's idf is {' or '.join(IDF_SOURCES)}, not {self.btw_idf!r}."
            )
        if self.bootstrap and not 100 <= self.bootstrap <= MOST_RESAMPLES:
            raise ConfigError(
                f"The bootstrap takes 100 to {MOST_RESAMPLES:,} resamples, or 0 for none, not "
                f"{self.bootstrap}."
            )
        if self.seed < 0:
            raise ConfigError(f"The seed must be 0 or more, not {self.seed}.")

    def keys(self) -> set[str]:
        if self.metrics is not None:
            return keys_named(self.metrics)
        has_images = self.judge is not None or self.images is not None
        return {*DEFAULT, *RETRIEVAL} if has_images else set(DEFAULT)


def score_systems(
    references: Dataset | CaptionSource, candidates: CaptionSource, options: ScoreOptions
) -> Scores:
    keys, words = options.keys(), Tokenizer.of(options.tokenizer)
    table = _given_table(options.idf, words)
    needs_sets = any("similar" in column_of(key).needs for key in keys)
    with _collector_paused():
        dataset = as_references(references, options.split)
        captions = read_systems(candidates, dataset, subset=options.subset)
        ids = list(next(iter(captions.values())))

        sets = None
        if needs_sets and options.similar is not None:
            sets = read_sets(options.similar, dataset, ids)
            sets = sets if options.k is None else sets.top(options.k)
        pool = list(dict.fromkeys(chain(ids, *sets.neighbours.values()))) if sets else ids
        texts = _texts(dataset, pool)
        sentences = _reference_words(dataset.source, texts, words)
        corpus = References(sentences[: len(ids)], sentences[len(ids) :], table)
        systems = [_candidates(name, own, words, corpus, keys) for name, own in captions.items()]
    if needs_sets and sets is None and len(ids) > 1:
        sets = by_cider(ids, sentences, options.k or min(K, len(ids) - 1))

    opened = cache(lambda judge: judging_by(judge, dataset, pool, options))
    context = Context(
        corpus,
        Neighbours.of(sets, pool) if sets else None,
        options.btw_idf or ("cider" if table else "similar"),
        keys,
        lambda default: opened(None if options.judge else default),
    )
    if options.metrics is None and options.judge and opened(None).judge.is_clip:
        keys.add("clipscore")
    statistics, skipped = _measured(context, systems)

    resamples = RESAMPLES * (len(systems) > 1) if options.bootstrap is None else options.bootstrap
    resamples *= len(ids) > 1
    settings: dict[str, object] = {"tellapart": __version__, "images": len(ids)}
    settings |= {"refs": _digest(texts), "tok": words.name}
    for metric in statistics:
        settings |= metric.signature()
    if resamples:
        settings |= {"bootstrap": resamples, "seed": options.seed}
    summaries = summarise(
        statistics,
        keys,
        list(captions),
        ids,
        resamples=resamples,
        seed=options.seed,
        per_image=options.per_image,
    )
    return Scores(signature_of(settings), summaries, skipped)


def idf_of(dataset: Dataset, words: Tokenizer) -> IdfTable:
    sentences = _reference_words(dataset.source, _texts(dataset, dataset.ids), words)
    return replace(IdfTable.from_documents(sentences), tokenizer=words.name)


def _measured(
    context: Context, systems: Sequence[Candidates]
) -> tuple[dict[Metric, list[Floats]], dict[str, str]]:
    """Each metric's statistics for each system, and why a key has none. One spares the others."""
    wanted: dict[type[Metric], list[str]] = {}
    for key in sorted(in_order(context.keys), key=lambda key: "java" in column_of(key).needs):
        wanted.setdefault(METRICS[key], []).append(key)
    skipped: dict[str, str] = {}
    statistics, errors = {}, []
    for kind, keys in wanted.items():
        try:
            metric = kind.for_scoring(context)
            statistics[metric] = [_checked(metric, one) for one in systems]
            if keys := [key for key in keys if key not in metric.keys]:
                context.needed_neighbours("Look-alike accuracy")
        except (UndefinedMetric, DependencyError) as error:
            errors.append(error)
            skipped |= dict.fromkeys(keys, str(error))
    if len(skipped) == len(context.keys):
        raise errors[0]
    for reason in errors:
        warn(f"{reason} The other metrics are not affected.")
    return statistics, skipped


def _checked(metric: Metric, candidates: Candidates) -> Floats:
    rows = metric.statistics(candidates)
    if len(rows) != len(candidates) or not np.isfinite(rows).all():
        raise ConfigError(f"The metric {metric.name} must give a finite value for each caption.")
    return rows


def judging_by(
    default: str | None, dataset: Dataset, ids: Sequence[str], options: ScoreOptions
) -> Judging:
    """``ids`` are the scored images and then the other images in their similar sets."""
    judge = options.judge or default
    assert judge is not None
    if not isinstance(judge, str):
        column = {image: place for place, image in enumerate(dataset.ids)}
        return Judging(judge, len(column), np.array([column[image] for image in ids]))
    by_id = {example.id: example for example in dataset.examples}
    ours = replace(dataset, examples=tuple(by_id[image] for image in ids))
    ours = locate_images(ours, options.images, required=False)
    lost = [e.file_name or e.id for e in ours.examples if e.path is None]
    # A judge in a folder may be a captioner that reads imported features, not images.
    if lost and not Path(judge).is_dir():
        raise DataError(
            f"{len(lost):,} of the {len(ours):,} images that the judge must see were not "
            f"found: {name_some(lost)}. Give their folder with --images."
        )
    assert options.open_judge is not None
    return Judging(options.open_judge(judge, ours), len(ours), np.arange(len(ours)))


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


def _given_table(idf: IdfTable | StrPath | None, words: Tokenizer) -> IdfTable | None:
    table = IdfTable.load(idf) if isinstance(idf, str | os.PathLike) else idf
    if table is not None and not isinstance(table, IdfTable):
        raise ConfigError("idf must be a table from idf_table(), or the path of a saved one.")
    if table and (table.tokenizer or words.name).removesuffix("-java") != words.name.removesuffix(
        "-java"
    ):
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
