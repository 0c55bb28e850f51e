"""METEOR 1.5 (Denkowski and Lavie, 2014). The official jar aligns; its counts add over images."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import ClassVar

import numpy as np

from tellapart.core import progress
from tellapart.core.errors import DependencyError
from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics.base import PERCENT, Metric, minor
from tellapart.scoring.metrics.java.running import INSTALL_JARS, java_and_jar, run_java
from tellapart.text.ngrams.ragged import Floats

# The jar's parameters for English, and its weights for exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])

# The jar's columns. Each pair is (candidate, reference).
_WORDS = slice(0, 2)
_FUNCTION_WORDS = slice(2, 4)
_MATCHES = slice(4, 20)  # by stage, then content or function word, then the pair
_CHUNKS = 20
_ALIGNED_WORDS = slice(21, 23)
_COLUMNS = 23

_PATIENCE_SECONDS = 300.0
_SUSPECT_WORDS = 500


def meteor_statistics(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
    """Each candidate's counts against its best reference: (images, 23), to be summed over images.

    Captions are tokens joined by spaces.
    """
    statistics = _align(candidates, references)
    # A caption that matches whole and in order adds no chunk to the jar's totals.
    whole = (_matches(statistics).sum(axis=(-3, -2)) == statistics[:, _WORDS]).all(axis=-1)
    statistics[whole & (statistics[:, _CHUNKS] == 1), _CHUNKS] = 0
    return statistics


def meteor_from_statistics(summed: Floats) -> Floats:
    """Scores in 0..1 from (..., 23) counts: those of one image, or their sum over any images."""
    with np.errstate(divide="ignore", invalid="ignore"):
        score = _f_mean(summed) * (1 - _fragmentation_penalty(summed))
    return np.where(np.isnan(score), 0.0, score)


def _f_mean(counts: Floats) -> Floats:
    """Fmean = P R / (alpha P + (1 - alpha) R); a content word weighs delta, others 1 - delta."""
    words, function_words = counts[..., _WORDS], counts[..., _FUNCTION_WORDS]
    length = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
    matched = np.einsum("...skp,s,k->...p", _matches(counts), _STAGE_WEIGHTS, [_DELTA, 1 - _DELTA])
    precision, recall = np.moveaxis(matched / length, -1, 0)
    return np.asarray(precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall))


def _fragmentation_penalty(counts: Floats) -> Floats:
    """Pen = gamma (chunks / matched words) ^ beta."""
    fragmentation = counts[..., _CHUNKS] / counts[..., _ALIGNED_WORDS].mean(axis=-1)
    return np.asarray(_GAMMA * fragmentation**_BETA)


def _matches(counts: Floats) -> Floats:
    return counts[..., _MATCHES].reshape(*counts.shape[:-1], len(_STAGE_WEIGHTS), 2, 2)


def _align(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
    requests = [_request(*image) for image in zip(candidates, references, strict=True)]
    java, jar = java_and_jar("METEOR", "meteor/meteor-1.5.jar", "meteor/data/paraphrase-en.gz")
    with progress.task("METEOR", len(requests)) as advance:
        try:
            output, _ = run_java(
                java,
                ["-Xmx2G", "-jar", jar, "-", "-", "-stdio", "-l", "en", "-norm"],
                name="METEOR",
                patience=_PATIENCE_SECONDS,
                lines=requests,
                advance=advance,
            )
        except DependencyError as error:
            longest = max(chain(candidates, *references), key=len)
            if (words := len(longest.split())) < _SUSPECT_WORDS:
                raise
            raise DependencyError(
                f"{error}\nThe jar's memory grows with the square of a caption's length, and "
                f"{longest[:40]!r}... has {words:,} words. Shorten it, or leave METEOR out."
            ) from error
    return _read_answers(output, len(requests))


def _request(candidate: str, references: Sequence[str]) -> str:
    """One line for the jar, in which no caption can pass for a separator or a new line."""
    captions = (re.sub(r"\|\|\||[^\S\xa0]", " ", text) for text in (*references, candidate))
    return " ||| ".join(["SCORE", *captions])


def _read_answers(text: str, expected: int) -> Floats:
    # The JVM may print lines of its own, as it does when JAVA_TOOL_OPTIONS turns logging on.
    answer = re.compile(rf"(?:\d+\.\d+ ){{{_COLUMNS - 1}}}\d+\.\d+")
    rows = [line.split() for line in text.splitlines() if answer.fullmatch(line)]
    if len(rows) != expected:
        raise DependencyError(
            f"METEOR answered for {len(rows):,} of {expected:,} images, and its output ended with "
            f"{text[-200:].strip()!r}. Reinstall the jar: {INSTALL_JARS}."
        )
    return np.array(rows, dtype=np.float64)


class Meteor(Metric):
    columns: ClassVar = {
        "meteor": minor(
            "METEOR", "words shared with a reference, synonyms too", needs=("references", "java")
        )
    }

    def statistics(self, candidates: Candidates) -> Floats:
        return meteor_statistics(candidates.joined(), candidates.references.joined())

    def aggregate(self, summed: Floats) -> Floats:
        return PERCENT * meteor_from_statistics(summed)[..., None]

    def signature(self) -> dict[str, object]:
        return {"meteor": "1.5"}
