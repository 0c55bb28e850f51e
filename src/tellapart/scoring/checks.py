"""Captions that would give a misleading score are named; those beyond a limit are refused."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain

import numpy as np

from tellapart.core.errors import DataError, name_some, warn
from tellapart.scoring.corpus import Candidates
from tellapart.text.ngrams import Sentence
from tellapart.text.ngrams.cider import SIGMA
from tellapart.text.ngrams.ragged import sizes_of
from tellapart.text.tokenizer import is_unspaced

MOST_CHARACTERS = 500_000
MOST_WORDS = 50_000
_RUNAWAY_WORDS, _RUNAWAY_RATIO = 100, 5
_HARSH_PENALTY, _HARSH_RATIO = 0.5, 2.5
_FOR_LONG_CAPTIONS = (
    "Long captions are still measured well by CHAIR and object recall (--objects), and by a "
    "judge's recall and look-alike accuracy (--images), none of which needs references."
)
_cautions: ContextVar[list[str]] = ContextVar("cautions")


@contextmanager
def collected() -> Iterator[list[str]]:
    """The warnings that these checks give meanwhile, so that a report can repeat them."""
    token = _cautions.set([])
    try:
        yield _cautions.get()
    finally:
        _cautions.reset(token)


def _caution(message: str) -> None:
    _cautions.get([]).append(message)
    warn(message)


def refuse_oversized(
    source: str, captions: Mapping[str, Sequence[Sized]], most: int, unit: str
) -> None:
    if max(map(len, chain.from_iterable(captions.values())), default=0) > most:
        images = [image for image, own in captions.items() if max(map(len, own)) > most]
        raise DataError(
            f"{source}: a caption has more than {most:,} {unit}, which is the limit, for "
            f"{_images(images)}. Shorten it."
        )


def warn_of_unsegmented(source: str, captions: Mapping[str, Sequence[str]]) -> None:
    if is_unspaced(chain.from_iterable(captions.values())):
        _caution(
            f"{source}: the text is not split into words, so a whole phrase counts as one word. "
            "Put spaces between the words, or use the default tokenizer."
        )


def warn_of_empty_references(source: str, captions: Mapping[str, Sequence[Sentence]]) -> None:
    if images := [image for image, own in captions.items() if not all(own)]:
        _caution(
            f"{source}: a reference has no words for {_images(images)}. It counts, as in "
            "pycocoevalcap, and lowers the image's CIDEr."
        )


def warn_of_empty_candidates(name: str, ids: Sequence[str], candidates: Candidates) -> None:
    lengths = sizes_of(candidates.sentences)
    if empty := [ids[row] for row in np.flatnonzero(lengths == 0).tolist()]:
        _caution(
            f"{name}: the caption is empty, or only punctuation, for {_images(empty)}. It is "
            "scored as pycocoevalcap scores it: nothing matches."
        )


def warn_of_runaways(name: str, ids: Sequence[str], candidates: Candidates) -> None:
    lengths = sizes_of(candidates.sentences)
    runaway = [
        f"{ids[row]} with {lengths[row]:,} words"
        for row in np.flatnonzero(lengths > _RUNAWAY_WORDS).tolist()
        if lengths[row] > _RUNAWAY_RATIO * max(map(len, candidates.references.scored[row]))
    ]
    if runaway:
        _caution(
            f"{name}: the caption is far longer than its references for {_images(runaway)}. It is "
            "scored as pycocoevalcap scores it: BLEU pools all words, so one such caption can "
            f"sink the whole score. {_FOR_LONG_CAPTIONS}"
        )


def warn_of_length_penalty(name: str, candidates: Candidates) -> None:
    own = _median_length(candidates.sentences)
    usual = _median_length(chain.from_iterable(candidates.references.scored))
    penalty = np.exp(-((own - usual) ** 2) / (2 * SIGMA**2))
    if own and usual and (penalty < _HARSH_PENALTY or own >= _HARSH_RATIO * usual):
        _caution(
            f"{name}: a typical caption has {own} word{'s' * (own > 1)} and a typical reference "
            f"{usual}. At that difference CIDEr's length penalty leaves {penalty:.0%} of the "
            "score, however good the words are, and the same holds for CIDErBtw. Compare captions "
            f"of similar length.{f' {_FOR_LONG_CAPTIONS}' * (own > usual)}"
        )


def _median_length(sentences: Iterable[Sentence]) -> int:
    lengths = sorted(map(len, sentences))
    return lengths[len(lengths) // 2]


def _images(ids: Sequence[str]) -> str:
    return f"image {ids[0]}" if len(ids) == 1 else f"{len(ids):,} images ({name_some(ids)})"
