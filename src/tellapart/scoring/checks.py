"""Captions that would give a misleading score are named; those beyond a limit are refused."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set, Sized
from itertools import chain
from statistics import median_high

from tellapart.core.errors import DataError
from tellapart.data.results import counted
from tellapart.scoring.corpus import Candidates
from tellapart.scoring.metrics import column_of
from tellapart.text.ngrams import Sentence
from tellapart.text.ngrams.cider import SIGMA

MOST_CHARACTERS = 500_000
MOST_WORDS = 50_000
_RUNAWAY_WORDS, _RUNAWAY_RATIO = 100, 5
_HARSH_PENALTY, _HARSH_RATIO = 0.5, 2.5
_FOR_LONG_CAPTIONS = (
    "Long captions are still measured well by CHAIR and object recall (--objects), and by a "
    "judge's recall and look-alike accuracy (--images), none of which needs references."
)


def refuse_oversized(
    source: str, captions: Mapping[str, Sequence[Sized]], most: int, unit: str
) -> None:
    if max(map(len, chain.from_iterable(captions.values())), default=0) > most:
        images = [image for image, own in captions.items() if max(map(len, own)) > most]
        raise DataError(
            f"{source}: a caption has more than {most:,} {unit}, which is the limit, for "
            f"{counted(images)}. Shorten it."
        )


def about_references(source: str, captions: Mapping[str, Sequence[Sentence]]) -> Iterator[str]:
    if images := [image for image, own in captions.items() if not all(own)]:
        yield (
            f"{source}: a reference has no words for {counted(images)}. It counts, as in "
            "pycocoevalcap, and lowers the image's CIDEr."
        )


def about_candidates(
    name: str, ids: Sequence[str], candidates: Candidates, keys: Set[str]
) -> Iterator[str]:
    """What would make the scores under these ``keys`` mislead."""
    lengths, references = list(map(len, candidates.sentences)), candidates.references.scored
    if empty := [image for image, length in zip(ids, lengths, strict=True) if not length]:
        yield (
            f"{name}: the caption is empty, or only punctuation, for {counted(empty)}. It is "
            "scored as pycocoevalcap scores it: nothing matches."
        )
    if not any("references" in column_of(key).needs for key in keys):
        return
    if runaway := [
        f"{image} with {length:,} words"
        for image, length, own in zip(ids, lengths, references, strict=True)
        if length > _RUNAWAY_WORDS and length > _RUNAWAY_RATIO * max(map(len, own))
    ]:
        yield (
            f"{name}: the caption is far longer than its references for {counted(runaway)}. It is "
            "scored as pycocoevalcap scores it: BLEU pools all words, so one such caption can "
            f"sink the whole score. {_FOR_LONG_CAPTIONS}"
        )
    own, usual = median_high(lengths), median_high(map(len, chain.from_iterable(references)))
    penalty = math.exp(-((own - usual) ** 2) / (2 * SIGMA**2))
    is_harsh = own and usual and (penalty < _HARSH_PENALTY or own >= _HARSH_RATIO * usual)
    if is_harsh and keys & {"cider", "cider_pick"}:
        yield (
            f"{name}: a typical caption has {own} word{'s' * (own > 1)} and a typical reference "
            f"{usual}. At that difference CIDEr's length penalty leaves {penalty:.0%} of the "
            "score, however good the words are, and the same holds for CIDErBtw. Compare captions "
            f"of similar length.{f' {_FOR_LONG_CAPTIONS}' * (own > usual)}"
        )
