"""Classes shaped like pycocoevalcap's, so that existing code switches by changing an import.

As there, ``gts`` and ``res`` map an image id to a list of tokenized captions, and scores are not
multiplied by 100. Nothing is printed.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tellapart.core.errors import ConfigError, DataError, DependencyError, name_some, warn
from tellapart.core.storage import StrPath
from tellapart.scoring import checks
from tellapart.scoring.corpus import Candidates, References
from tellapart.scoring.metrics import bleu, cider, rouge
from tellapart.scoring.metrics.base import PERCENT, Metric, UndefinedMetric
from tellapart.scoring.metrics.java import meteor, spice
from tellapart.scoring.tokenizing import Tokenizer
from tellapart.text.ngrams import IdfTable
from tellapart.text.ngrams.cider import SIGMA
from tellapart.text.ngrams.index import ORDERS
from tellapart.text.ngrams.ragged import Floats
from tellapart.text.tokenizer import tokenize

__all__ = ["Bleu", "COCOEvalCap", "Cider", "Meteor", "PTBTokenizer", "Rouge", "Spice"]

Captions = Mapping[Any, Sequence[str]]


class PTBTokenizer:
    def __init__(self, verbose: bool = False) -> None:
        """``verbose`` is accepted, as in pycocoevalcap's forks, and has no effect."""

    def tokenize(self, captions_for_image: Mapping[Any, Sequence[Any]]) -> dict[Any, list[str]]:
        """From ``{id: [{"caption": text}]}`` or ``{id: [text]}`` to ``{id: [tokenized text]}``."""
        texts = {}
        for image, captions in captions_for_image.items():
            if isinstance(captions, list | tuple):
                captions = [c.get("caption") if isinstance(c, Mapping) else c for c in captions]
            texts[image] = _texts("captions", image, captions)
        checks.refuse_oversized("captions", texts, checks.MOST_CHARACTERS, "characters")
        return {
            image: [" ".join(tokenize(text)) for text in own] for image, own in texts.items() if own
        }


class Bleu:
    def __init__(self, n: int = ORDERS) -> None:
        if n not in range(1, ORDERS + 1):
            raise ConfigError(f"BLEU's n must be from 1 to {ORDERS}, not {n}.")
        self._n = n

    def compute_score(
        self, gts: Captions, res: Captions, verbose: int = 0
    ) -> tuple[list[float], list[list[float]]]:
        overall, each = _measure(bleu.Bleu(), _corpus("bleu4", gts, res))
        return overall[: self._n].tolist(), each[: self._n].tolist()

    def method(self) -> str:
        return "Bleu"


class Rouge:
    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        _corpus("rouge_l", gts, res)  # for its checks: pycocoevalcap splits at single spaces only
        scores = np.array([self.calc_score(res[image], gts[image]) for image in gts])
        return float(scores.mean()), scores

    def calc_score(self, candidate: Sequence[str], refs: Sequence[str]) -> float:
        return rouge.rouge_l(candidate[0].split(" "), [text.split(" ") for text in refs])

    def method(self) -> str:
        return "Rouge"


class Cider:
    """With ``idf``, a table or its file, one image or one batch can be scored."""

    def __init__(
        self,
        test: None = None,
        refs: None = None,
        n: int = ORDERS,
        sigma: float = SIGMA,
        *,
        idf: IdfTable | StrPath | None = None,
    ) -> None:
        if (n, sigma) != (ORDERS, SIGMA):
            raise ConfigError(f"CIDEr-D has n={ORDERS} and sigma={SIGMA}, not {n} and {sigma}.")
        self._idf = idf if idf is None or isinstance(idf, IdfTable) else IdfTable.load(idf)

    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        candidates = _corpus("cider", gts, res, self._idf)
        try:
            overall, each = _measure(cider.Cider(candidates.references), candidates)
        except UndefinedMetric as reason:
            warn(f"{reason} Here that is Cider(idf=...). Returning 0, as pycocoevalcap does.")
            return 0.0, np.zeros(len(candidates))
        return float(overall[0]), each[0]

    def method(self) -> str:
        return "CIDEr"


class Meteor:
    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, list[float]]:
        overall, each = _measure(meteor.Meteor(), _corpus("meteor", gts, res))
        return float(overall[0]), each[0].tolist()

    def method(self) -> str:
        return "METEOR"


class Spice:
    def compute_score(
        self, gts: Captions, res: Captions
    ) -> tuple[float, list[dict[str, dict[str, float]]]]:
        """Each image's score is ``{"All": {"f": ...}}``, in the order of ``gts``."""
        overall, each = _measure(spice.Spice(), _corpus("spice", gts, res))
        return float(overall[0]), [{"All": {"f": f}} for f in each[0].tolist()]

    def method(self) -> str:
        return "SPICE"


class COCOEvalCap:
    """Takes pycocotools' objects. METEOR or SPICE is left out, with a warning, if it cannot run."""

    def __init__(self, coco: Any, cocoRes: Any) -> None:
        self.coco, self.cocoRes = coco, cocoRes
        self.params = {"image_id": coco.getImgIds()}
        self.eval: dict[str, float] = {}
        self.imgToEval: dict[Hashable, dict[str, Any]] = {}
        self.evalImgs: list[dict[str, Any]] = []

    def evaluate(self) -> None:
        gts, res = (
            PTBTokenizer().tokenize({i: part.imgToAnns.get(i, []) for i in self.params["image_id"]})
            for part in (self.coco, self.cocoRes)
        )
        overall, each = Bleu().compute_score(gts, res)
        results: dict[str, tuple[float, Any]] = {
            f"Bleu_{n + 1}": (overall[n], each[n]) for n in range(ORDERS)
        }
        scorers: dict[str, Meteor | Rouge | Cider | Spice] = {
            "METEOR": Meteor(),
            "ROUGE_L": Rouge(),
            "CIDEr": Cider(),
            "SPICE": Spice(),
        }
        for name, scorer in scorers.items():
            try:
                results[name] = scorer.compute_score(gts, res)
            except DependencyError as reason:
                warn(f"{reason} The other metrics are not affected.")
        self.eval, self.imgToEval = {}, {}
        for name, (score, scores) in results.items():
            self.setEval(score, name)
            self.setImgToEvalImgs(scores, gts, name)
        self.setEvalImgs()

    def setEval(self, score: float, method: str) -> None:
        self.eval[method] = score

    def setImgToEvalImgs(
        self, scores: Iterable[Any], imgIds: Iterable[Hashable], method: str
    ) -> None:
        for image, score in zip(imgIds, scores, strict=False):
            self.imgToEval.setdefault(image, {"image_id": image})[method] = score

    def setEvalImgs(self) -> None:
        self.evalImgs = list(self.imgToEval.values())


def _measure(metric: Metric, candidates: Candidates) -> tuple[Floats, Floats]:
    """The scores, (keys,), and each image's, (keys, images)."""
    statistics = metric.statistics(candidates)
    overall, each = metric.aggregate(statistics.sum(axis=0)), metric.aggregate(statistics)
    return overall / PERCENT, each.T / PERCENT


def _corpus(key: str, gts: Captions, res: Captions, idf: IdfTable | None = None) -> Candidates:
    _check_ids(gts, res)
    references = {image: _texts("gts", image, gts[image]) for image in gts}
    own = {image: _texts("res", image, res[image]) for image in gts}
    if bare := [image for image, texts in references.items() if not texts]:
        raise DataError(f"gts has no references for these images: {name_some(bare)}.")
    if odd := [image for image, texts in own.items() if len(texts) != 1]:
        raise DataError(f"res must have one caption an image, and has not for {name_some(odd)}.")
    split = Tokenizer.of("whitespace")
    corpus = References(list(split.words("gts", references).values()), idf=idf)
    candidates = split.candidates("res", {image: text for image, (text,) in own.items()}, corpus)
    for caution in checks.about_candidates("res", list(map(str, gts)), candidates, {key}):
        warn(caution)
    return candidates


def _check_ids(gts: Captions, res: Captions) -> None:
    problems = [
        f"{name} lacks the images {name_some(map(repr, lacking))}"
        for name, own, other in (("res", res, gts), ("gts", gts, res))
        if (lacking := [image for image in other if image not in own])
    ]
    if problems or not gts:
        raise DataError(
            f"{', and '.join(problems) or 'gts is empty'}. Give both the same ids; with "
            'COCOEvalCap, set params["image_id"] to the images that have results.'
        )


def _texts(source: str, image: object, captions: object) -> Sequence[str]:
    if isinstance(captions, list | tuple) and all(isinstance(text, str) for text in captions):
        return captions
    raise DataError(f"{source}: image {image} must have a list of texts, not {captions!r:.60}.")
