"""What a report says of single captions: their CIDErBtw, and how true and telling they are."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise, product
from statistics import fmean

from tellapart.data.reading import collector_paused
from tellapart.scoring.comparison import Comparison, cider_between
from tellapart.scoring.metrics import RECALL
from tellapart.scoring.scorer import ScoreOptions
from tellapart.scoring.scores import Scores
from tellapart.text.function_words import FUNCTION_WORDS
from tellapart.text.ngrams import Sentence
from tellapart.text.tokenizer import tokenizer_for

ByImage = Mapping[str, float]

_SHARED_WORTH = 0.25  # of a word that is true of every look-alike too
_PREPOSITIONS = {("top", "of"), ("front", "of")}
_EXCESS_WORDS = 7  # beyond the references' length, where CIDEr's penalty takes half of the score


@dataclass(frozen=True)
class Appraisal:
    given: Comparison
    scores: Scores
    captions: Mapping[str, Sequence[Sentence]]  # by system
    references: Mapping[str, Sequence[Sentence]]  # by image
    between: Mapping[str, ByImage]
    merits: Mapping[str, ByImage]  # from 0 to 100; empty if nothing can say what is true
    merit_meaning: str
    too_long: Sequence[str]  # systems with over a quarter of their captions beyond CIDEr's reach


@collector_paused()
def appraise(given: Comparison, scores: Scores) -> Appraisal:
    """``scores`` may be means over seeds, and ``given`` then holds one seed's captions."""
    each = scores if scores.systems[0].per_image else given.score(ScoreOptions(metrics="ciderbtw"))
    ids = list(next(iter(given.systems.values())))
    texts = chain.from_iterable(one.captions for one in given.dataset.examples)
    split = tokenizer_for(texts, *(own.values() for own in given.systems.values()))
    captions = {name: list(map(split, own.values())) for name, own in given.systems.items()}
    references = {one.id: list(map(split, one.captions)) for one in given.dataset.examples}
    per_image = {one.name: one.per_image for one in each.systems if one.name in captions}
    merits, meaning, too_long = {}, "", []
    if all(references.values()):
        said = {i: Counter(chain(*map(content_words, own))) for i, own in references.items()}
        worths = [_worths(said[i], [said[j] for j in given.similar.neighbours[i]]) for i in ids]
        limits = [fmean(map(len, references[image])) + _EXCESS_WORDS for image in ids]
        for name, own in captions.items():
            merits[name] = dict(zip(ids, map(_telling_f1, own, worths), strict=True))
            if fmean(map(operator.gt, map(len, own), limits)) > 0.25:
                too_long.append(name)
        meaning = "F1 score for using its references' words, most of all the telling ones"
    elif keys := each.headings.keys() & RECALL or each.headings.keys() & {"object_recall"}:
        for name, values in per_image.items():
            merits[name] = {image: fmean(values[image][key] for key in keys) for image in ids}
        meaning = f"score by {', '.join(h for key, h in each.headings.items() if key in keys)}"
    if merits and "chair_i" in each.headings:
        meaning += ", times the share of its objects that are not invented"
        for name, image in product(merits, ids):
            merits[name][image] *= 1 - per_image[name][image]["chair_i"] / 100
    between = cider_between(each)
    return Appraisal(given, scores, captions, references, between, merits, meaning, too_long)


@lru_cache(maxsize=1 << 16)
def _content_of(token: str) -> list[str]:
    """Its words, in the singular. gallery.js marks words by the same rule."""
    words = [] if token in FUNCTION_WORDS or token[0] == "'" else re.split("[-/]", token)
    kept = (word for word in words if word[:1].isalnum() and word not in FUNCTION_WORDS)
    return [re.sub(r"(?:(?<=ss|sh|ch)|(?<=x))es$|(?<=..[^s])s$", "", word) for word in kept]


def content_words(tokens: Iterable[str]) -> set[str]:
    pairs = pairwise([*tokens, ""])
    return {word for pair in pairs if pair not in _PREPOSITIONS for word in _content_of(pair[0])}


def _worths(own: Counter[str], look_alikes: Sequence[Counter[str]]) -> dict[str, float]:
    """A word is worth more the more references have it, and the fewer look-alikes."""
    step = (1 - _SHARED_WORTH) / len(look_alikes)
    return {word: n * (1 - step * sum(word in o for o in look_alikes)) for word, n in own.items()}


def _telling_f1(caption: Sentence, worth: Mapping[str, float]) -> float:
    words = content_words(caption)
    if not (true := words & worth.keys()):
        return 0.0
    precision = len(true) / len(words)
    recall = sum(worth[word] for word in true) / sum(worth.values())
    return 200 * precision * recall / (precision + recall)
