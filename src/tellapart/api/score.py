"""`tellapart score`."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from tellapart.core import progress
from tellapart.core.errors import ConfigError, needing_models
from tellapart.core.storage import StrPath, check_outputs
from tellapart.data import Dataset, Reading
from tellapart.scoring.corpus import Judge
from tellapart.scoring.inputs import CaptionSource, Similar
from tellapart.scoring.metrics.base import Confidences
from tellapart.scoring.objects import ObjectSource
from tellapart.scoring.scorer import ScoreOptions, idf_of, read_references, score_systems
from tellapart.scoring.scores import Scores
from tellapart.scoring.sources import RUN_SETS, run_folder
from tellapart.scoring.tokenizing import Tokenize
from tellapart.text.ngrams import IdfTable


def score(
    references: Dataset | CaptionSource | None = None,
    candidates: CaptionSource | None = None,
    *,
    similar: Similar = None,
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
    no_references: bool = False,
    objects: ObjectSource | None = None,
    synonyms: StrPath | None = None,
    strip_tags: bool = True,
    id_field: str | None = None,
    reference_field: str | None = None,
    result_field: str | None = None,
    encoding: str | None = None,
    by: str | None = None,
) -> Scores:
    """Score one system, or several side by side. Scores are x 100, as papers print them.

    Args:
        references: A path, ``{id: [captions]}``, or a list of each image's captions.
        candidates: One system (a path, ``{id: caption}``, a list of captions or of COCO
            results), or several (a list of paths, or ``{name: system}``). A run's folder
            gives its systems, each with all its seeds.
        similar: Each image's similar images. By default they are found by CIDEr similarity.
        k: How many similar images count: by default 5, or all of those given.
        metrics: Names such as ``"bleu,cider"`` or ``["default", "meteor"]``.
        split: Use only this split of the references.
        subset: Score the images that all systems have, where otherwise a gap is an error.
        idf: A table from ``idf_table``, or its file. A score then does not depend on the batch.
        btw_idf: CIDErBtw's idf: from the ``"similar"`` sets (the default without ``idf``), or
            the same as ``"cider"``'s.
        tokenizer: ``"ptb"``, ``"ptb-java"``, ``"whitespace"``, ``"characters"``, or a function.
        judge: An image-text model's name, or an object that scores captions against all images
            of the references. It adds recall and look-alike accuracy to the default metrics.
        images: The folder of the images, for the judge.
        bootstrap: How many resamples: by default 1,000 for several systems, and none for one.
        seed: For the bootstrap.
        per_image: Keep each image's scores, in ``systems[i].per_image``.
        device: Where the judge runs.
        no_references: Every argument is a system, and only what needs no references is measured.
        objects: Each image's true objects, which add CHAIR: COCO's instances files, or
            ``{id: [names]}`` or its file.
        synonyms: A file with the names of one object on each line. By default, our list for COCO.
        strip_tags: Score the captions without reasoning, ``<answer>`` tags or ``<start>`` markers.
        id_field: The field of a table or of records that holds each image's id.
        reference_field: The field that holds the references.
        result_field: The field that holds the captions to score.
        encoding: Of files that are not Unicode, such as ``"cp1250"``.
        by: A field of the references. Each of its values gets scores, in ``systems[i].groups``.
    """
    options = ScoreOptions(
        similar=similar,
        k=k,
        metrics=metrics,
        split=split,
        subset=subset,
        idf=idf,
        btw_idf=btw_idf,
        tokenizer=tokenizer,
        judge=judge,
        images=images,
        bootstrap=bootstrap,
        seed=seed,
        per_image=per_image,
        no_references=no_references,
        objects=objects,
        synonyms=synonyms,
        strip_tags=strip_tags,
        by=by,
        reading=Reading(id_field, reference_field, result_field, encoding),
        open_judge=judge_opener(device),
        open_checker=checker_opener(device),
    )
    return _score(references, candidates, options)


def _score(
    first: Dataset | CaptionSource | None, second: CaptionSource | None, options: ScoreOptions
) -> Scores:
    """A run in the references' place means its test split and sets, and by default its captions."""
    if (run := run_folder(first)) and not options.no_references:
        split = options.split or "test"
        sets = run / RUN_SETS if split == "test" and (run / RUN_SETS).exists() else None
        options = replace(options, split=split, similar=options.similar or sets)
        second = run if second is None else second
    return score_systems(*split_inputs(first, second, options.no_references), options)


def idf_table(
    references: Dataset | CaptionSource,
    *,
    split: str | None = None,
    tokenizer: str | Tokenize | None = None,
    strip_tags: bool = True,
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
) -> IdfTable:
    """The idf of these references, to ``save`` or to give to ``score`` for a few images."""
    reading = Reading(id_field, reference_field, None, encoding)
    options = ScoreOptions(split=split, tokenizer=tokenizer, strip_tags=strip_tags, reading=reading)
    return idf_of(read_references(references, options), options)


def score_and_save_idf(
    references: StrPath,
    results: Sequence[StrPath],
    options: ScoreOptions,
    save_idf: StrPath | None,
    overwrite: bool,
) -> Scores | None:
    """What the command does: score the results, write the references' idf table, or both."""
    if save_idf is None:
        return _score(references, results or None, options)
    if options.no_references:
        raise ConfigError("--save-idf needs references, so it cannot go with --no-references.")
    dataset = read_references(references, options)
    inputs = [references, dataset, results, *vars(options).values()]
    check_outputs({"idf table": save_idf}, inputs, overwrite)
    scores = score_systems(dataset, results, options) if results else None
    idf_of(dataset, options).save(save_idf)
    progress.note(f"Wrote the idf table of {len(dataset):,} images to {save_idf}.")
    return scores


def split_inputs(
    first: Dataset | CaptionSource | None, second: CaptionSource | None, no_references: bool
) -> tuple[Dataset | CaptionSource | None, CaptionSource]:
    """A verb's first two arguments as references and systems."""
    if not no_references:
        if first is None or second is None:
            raise ConfigError("Give references and captions to score, or pass --no-references.")
        return first, second
    given = [one for one in (first, second) if one is not None]
    if len(given) == 1 and not isinstance(given[0], Dataset):
        return None, given[0]
    paths = [path for one in given for path in (one if isinstance(one, list | tuple) else [one])]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ConfigError("Without references, give paths, or one {name: captions} of all systems.")
    return None, paths


def judge_opener(device: str) -> Callable[[str, Dataset], Judge]:
    """For ``ScoreOptions.open_judge``. torch is imported only if a judge is opened."""

    def judge_of(name: str, dataset: Dataset) -> Judge:
        with needing_models():
            from tellapart.models.judges import open_judge

        return open_judge(name, dataset, device)

    return judge_of


def checker_opener(device: str) -> Callable[[Dataset], Confidences]:
    def checker_of(dataset: Dataset) -> Confidences:
        with needing_models():
            from tellapart.captioning.opening import sentence_confidences

        return partial(sentence_confidences, dataset, device)

    return checker_of
