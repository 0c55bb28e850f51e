"""How systems are scored: read, tokenize, find similar sets, measure, resample."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, product
from pathlib import Path

import numpy as np

from tellapart.core.config import SIGLIP
from tellapart.core.errors import ConfigError, DataError, DependencyError, name_some, warn
from tellapart.core.registry import METRICS
from tellapart.core.storage import StrPath
from tellapart.core.version import __version__
from tellapart.data import Dataset, Reading, as_references, locate_images
from tellapart.data.reading import collector_paused, read_groups
from tellapart.scoring import checks
from tellapart.scoring.bootstrap import MOST_RESAMPLES, RESAMPLES, Statistics, summarise
from tellapart.scoring.corpus import Candidates, Judge, Judging, Neighbours, References
from tellapart.scoring.inputs import (
    CaptionSource,
    SeededSystems,
    Similar,
    images_captioned,
    paired,
    read_results,
    read_sets,
)
from tellapart.scoring.metrics import CHAIR, DEFAULT, RETRIEVAL, column_of, in_order, keys_named
from tellapart.scoring.metrics.base import Confidences, Context, Metric, UndefinedMetric
from tellapart.scoring.metrics.cider import IDF_SOURCES
from tellapart.scoring.objects import ObjectSource, TrueObjects, read_objects
from tellapart.scoring.scores import Scores, SystemScores, signature_of
from tellapart.scoring.sources import RUN_DATASET, run_folder
from tellapart.scoring.tokenizing import Tokenize, Tokenizer
from tellapart.similar import by_cider
from tellapart.text.ngrams import IdfTable
from tellapart.text.ngrams.ragged import Floats
from tellapart.text.tokenizer import TOKENIZER_NAME, UNSPACED_NAME
from tellapart.text.wrappers import has_wrappers, without_wrappers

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
    no_references: bool = False
    objects: ObjectSource | TrueObjects | None = None
    synonyms: StrPath | None = None
    strip_tags: bool = True
    by: str | None = None
    reading: Reading | None = None
    open_judge: Callable[[str, Dataset], Judge] | None = None  # by name, for these images
    open_checker: Callable[[Dataset], Confidences] | None = None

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
        if self.by is not None and self.per_image:
            raise ConfigError("--by gives a row for each group, so it cannot go with --per-image.")
        if self.seed < 0:
            raise ConfigError(f"The seed must be 0 or more, not {self.seed}.")
        if self.synonyms is not None and self.objects is None:
            raise ConfigError("--synonyms is for CHAIR, which needs --objects too.")
        for flag, value in ("--split", self.split), ("--idf", self.idf):
            if self.no_references and value is not None:
                raise ConfigError(f"{flag} applies to references, and there are none.")

    def keys(self) -> set[str]:
        default = [key for key in DEFAULT if not self._lacks(key)]
        has_images = self.judge is not None or self.images is not None
        if self.metrics is None:
            keys = {*default, *RETRIEVAL} if has_images else set(default)
        else:
            keys = keys_named(self.metrics, default)
        if "faithfulness" in keys:  # saying little wins it, so it never comes alone
            keys |= {"length", "r1" if self.no_references else "rouge_l"}
        for key in in_order(keys):
            if lacking := self._lacks(key):
                raise ConfigError(f"The metric {key} needs {lacking}.")
        return keys | set(CHAIR) if self.objects is not None and keys.isdisjoint(CHAIR) else keys

    def _lacks(self, key: str) -> str | None:
        if self.no_references and "references" in column_of(key).needs:
            return "references, so it cannot go with --no-references"
        if self.objects is None and "objects" in column_of(key).needs:
            return "each image's true objects. Give them with --objects"
        return None

    def size_of_sets(self, images: int) -> int:
        return self.k or min(K, images - 1)


def score_systems(
    references: Dataset | CaptionSource | None, candidates: CaptionSource, options: ScoreOptions
) -> Scores:
    keys, table = options.keys(), _given_table(options.idf)
    needs_sets = any("similar" in column_of(key).needs for key in keys)
    with collector_paused():
        dataset, captions = read_inputs(references, candidates, options)
        ids = list(next(iter(captions.values()))[0])
        groups = {}
        if options.by is not None:
            groups = read_groups(options.by, references, dataset, ids, options.reading)

        sets = None
        if needs_sets and options.similar is not None:
            sets = read_sets(options.similar, dataset, ids)
            sets = sets if options.k is None else sets.top(options.k)
        pool = list(dict.fromkeys(chain(ids, *sets.neighbours.values()))) if sets else ids
        texts = dict.fromkeys(pool, ()) if options.no_references else _texts(dataset, pool)
        sources = chain(*texts.values()), *(one.values() for one in chain(*captions.values()))
        words = _tokenizer(options.tokenizer, table, sources)
        by_image = words.words(dataset.source, texts)
        sentences = list(by_image.values())
        corpus = References(sentences[: len(ids)], sentences[len(ids) :], table)
        systems = {n: [words.candidates(n, c, corpus) for c in own] for n, own in captions.items()}
        cautions = list(checks.about_references(dataset.source, by_image))
        for name, seeds in systems.items():
            cautions += chain(*(checks.about_candidates(name, ids, one, keys) for one in seeds))
        for caution in cautions:
            warn(caution)
        objects = None
        if options.objects is not None:
            objects = read_objects(options.objects, options.synonyms, dataset, ids, options.reading)

    opened = cache(lambda judge: judging_by(judge, dataset, pool, options))

    def judging(default: str) -> Judging:
        return opened(None if options.judge else default)

    def checking() -> Confidences:
        assert options.open_checker is not None
        return options.open_checker(_with_images(dataset, ids, options))

    if needs_sets and sets is None and len(ids) > 1:
        k = options.size_of_sets(len(ids))
        if options.no_references:
            with suppress(UndefinedMetric):  # the judge's metrics say so themselves
                sets = judging(SIGLIP).look_alikes(ids, k)
        else:
            sets = by_cider(ids, sentences, k, None if table else (corpus.vectors, corpus.idf))
    neighbours = Neighbours.of(sets, pool) if sets else None
    btw_idf = options.btw_idf or ("cider" if table else "similar")
    with suppress(UndefinedMetric):
        if options.metrics is None and options.judge and opened(None).judge.is_clip:
            keys.add("clipscore")
    statistics, skipped = _measured(
        Context(corpus, neighbours, btw_idf, keys, judging, checking, objects),
        list(systems.values()),
    )

    settings: dict[str, object] = {"tellapart": __version__, "scale": "x100", "images": len(ids)}
    settings |= {"refs": "none" if options.no_references else _digest(texts), "tok": words.name}
    settings["tags"] = "stripped" if options.strip_tags else "kept"
    for metric in statistics:
        settings |= metric.signature()
    scores, drawn = _summarised(statistics, keys, systems, ids, groups, options)
    return Scores(signature_of(settings | drawn), scores, skipped, cautions)


def _summarised(
    statistics: Statistics,
    keys: set[str],
    systems: Mapping[str, Sequence[Candidates]],
    ids: Sequence[str],
    groups: Mapping[str, Sequence[int]],
    options: ScoreOptions,
) -> tuple[list[SystemScores], dict[str, object]]:
    """Each system's scores, and the settings of its intervals. ``groups`` are places in ``ids``."""
    seeds, settings = list(map(len, systems.values())), dict[str, object]()
    resamples = RESAMPLES * (sum(seeds) > 1) if options.bootstrap is None else options.bootstrap
    if resamples and len(ids) > 1:
        settings |= {"bootstrap": resamples, "seed": options.seed}
    if max(seeds) > 1:
        settings["seeds"] = seeds[0] if len(set(seeds)) == 1 else "+".join(map(str, seeds))

    summary = partial(summarise, resamples=resamples, seed=options.seed)
    scores = summary(statistics, keys, list(systems), ids, per_image=options.per_image)
    for group, rows in groups.items():
        # A count of different things is no sum over images, so a group has none.
        additive = (metric for metric in statistics if not metric.is_count)
        own = {metric: [one[:, rows] for one in statistics[metric]] for metric in additive}
        parts = summary(own, keys, list(systems), [ids[row] for row in rows])
        for system, part in zip(scores, parts, strict=True):
            system.groups[group] = part
    for system, metric in product(scores if options.per_image else (), statistics):
        for key, lists in chain(*(metric.words(one).items() for one in systems[system.name])):
            for record, words in zip(system.per_image.values(), lists, strict=True):
                record.setdefault(key, []).extend(words)
    return scores, settings


@collector_paused()
def read_inputs(
    references: Dataset | CaptionSource | None,
    candidates: CaptionSource,
    options: ScoreOptions,
    *,
    any_split: bool = False,
) -> tuple[Dataset, SeededSystems]:
    """The references, or without any just the images; and each system's captions of them.

    With ``any_split``, results that cover exactly one split need not say which. Nor do a run's.
    """
    dataset = references if isinstance(references, Dataset) else None
    if references is not None and not options.no_references:
        dataset = read_references(references, options)
    results = read_results(candidates, dataset, options.reading)
    dataset = dataset or images_captioned(results)
    files = [one.path for one in chain(*results.values()) if one.path]
    any_split |= any(run_folder(file.parent.parent) for file in files)
    dataset, systems = paired(results, dataset, subset=options.subset, any_split=any_split)
    if not options.strip_tags:
        return dataset, systems
    return _stripped(dataset), {
        name: [{image: without_wrappers(text) for image, text in one.items()} for one in own]
        for name, own in systems.items()
    }


def read_references(source: Dataset | CaptionSource, options: ScoreOptions) -> Dataset:
    run = run_folder(source)
    return as_references(run / RUN_DATASET if run else source, options.split, options.reading)


def _stripped(dataset: Dataset) -> Dataset:
    if not has_wrappers(" ".join(text for e in dataset.examples for text in e.captions)):
        return dataset
    bare = (replace(e, captions=tuple(map(without_wrappers, e.captions))) for e in dataset.examples)
    return replace(dataset, examples=tuple(bare))


def idf_of(dataset: Dataset, options: ScoreOptions) -> IdfTable:
    dataset = _stripped(dataset) if options.strip_tags else dataset
    texts = _texts(dataset, dataset.ids)
    words = Tokenizer.of(options.tokenizer, chain(*texts.values()))
    sentences = list(words.words(dataset.source, texts).values())
    return replace(IdfTable.from_documents(sentences), tokenizer=words.name)


def _measured(
    context: Context, systems: Sequence[Sequence[Candidates]]
) -> tuple[Statistics, dict[str, str]]:
    """Each metric's statistics for each system, and why a key has none. One spares the others."""
    wanted: dict[type[Metric], list[str]] = {}
    for key in sorted(in_order(context.keys), key=lambda key: "java" in column_of(key).needs):
        wanted.setdefault(METRICS[key], []).append(key)
    skipped: dict[str, str] = {}
    statistics, errors = {}, []
    for kind, keys in wanted.items():
        try:
            metric = kind.for_scoring(context)
            statistics[metric] = [np.stack([_checked(metric, c) for c in own]) for own in systems]
            if keys := [key for key in keys if key not in metric.keys]:
                context.needed_neighbours("Look-alike accuracy")
        except (UndefinedMetric, DependencyError) as error:
            errors.append(error)
            skipped |= dict.fromkeys(keys, str(error))
    if len(skipped) == len(context.keys):
        raise errors[0]
    for reason in dict.fromkeys(map(str, errors)):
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
    # A judge in a folder may be a captioner that reads imported features, not images.
    ours = _with_images(dataset, ids, options, required=not Path(judge).is_dir())
    assert options.open_judge is not None
    return Judging(options.open_judge(judge, ours), len(ours), np.arange(len(ours)))


def _with_images(
    dataset: Dataset, ids: Sequence[str], options: ScoreOptions, required: bool = True
) -> Dataset:
    by_id = {example.id: example for example in dataset.examples}
    ours = replace(dataset, examples=tuple(by_id[image] for image in ids))
    ours = locate_images(ours, options.images, required=False)
    lost = [e.file_name or e.id for e in ours.examples if e.path is None]
    if lost and required:
        raise UndefinedMetric(
            f"{len(lost):,} of the {len(ours):,} images that the judge must see were not "
            f"found: {name_some(lost)}. Give their folder with --images."
        )
    return ours


def _given_table(idf: IdfTable | StrPath | None) -> IdfTable | None:
    table = IdfTable.load(idf) if isinstance(idf, str | os.PathLike) else idf
    if table is not None and not isinstance(table, IdfTable):
        raise ConfigError("idf must be a table from idf_table(), or the path of a saved one.")
    return table


def _tokenizer(
    choice: str | Tokenize | None, table: IdfTable | None, sources: Iterable[Iterable[str]]
) -> Tokenizer:
    of_table = table.tokenizer if table else None
    if choice in (None, TOKENIZER_NAME) and of_table == UNSPACED_NAME:
        choice = of_table
    words = Tokenizer.of(choice, *sources)
    if of_table and of_table.removesuffix("-java") != words.name.removesuffix("-java"):
        warn(
            f"The idf table was made with the tokenizer {of_table}, and these captions are "
            f"split by {words.name}. Words that they spell differently count as very rare."
        )
    return words


def _texts(dataset: Dataset, ids: Sequence[str]) -> dict[str, Sequence[str]]:
    captions = {example.id: example.captions for example in dataset.examples}
    if bare := [image for image in ids if not captions[image]]:
        raise DataError(f"{dataset.source} has no references for {name_some(bare)}. Add some.")
    return {image: captions[image] for image in ids}


def _digest(references: Mapping[str, Sequence[str]]) -> str:
    """A short hash of the references, whatever their order and ids."""
    text = "\1".join(sorted("\0".join(sorted(captions)) for captions in references.values()))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:10]
