"""Rewards that compare a completion with references."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tellapart.core.errors import ConfigError, DataError
from tellapart.integrations.trl.columns import Completion, column, text_of, texts_in
from tellapart.scoring.metrics.wording import dangles
from tellapart.scoring.tokenizing import JAVA
from tellapart.similar import caption_weights
from tellapart.text.ngrams import IdfTable, Sentence
from tellapart.text.ngrams.ragged import Floats, sizes_of
from tellapart.text.tokenizer import TOKENIZER_NAME, UNSPACED_NAME, tokenize, tokenize_unspaced
from tellapart.text.vocabulary import Vocabulary
from tellapart.training.objectives import rewards
from tellapart.training.objectives.corpus import END_WORD, Corpus

Groups = Sequence[Sequence[Sentence]]

LOOSE_END_SHARE = 0.5
FAIR_FIT = 0.25  # below this CIDEr-D, DCR's reward falls towards its lowest value


@dataclass
class CiderReward:
    """CIDEr-D, from 0 to 10, against the captions in the dataset's column ``references``.

    The end of a caption counts as a word, and a loose end costs. ``plain`` leaves both out.
    """

    idf: IdfTable
    references: str = "references"
    plain: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.__name__ = "cider"
        if self.idf.tokenizer not in (None, TOKENIZER_NAME, UNSPACED_NAME, JAVA):
            raise ConfigError(
                f"The idf table needs the default tokenizer, not {self.idf.tokenizer}."
            )

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        words, shares = self._said(completions)
        fit = _mean_cider(self._table, words, self._captions(columns, self.references))
        return list((shares * fit).tolist())

    @cached_property
    def _table(self) -> IdfTable:
        """Every image has the end word. A table does not say what precedes it, so that is rare."""
        index, _ = self.idf.index.extended([[END_WORD]])
        return replace(
            self.idf, index=index, frequencies=np.append(self.idf.frequencies, self.idf.documents)
        )

    def _said(self, completions: Sequence[Completion]) -> tuple[list[Sentence], Floats]:
        """Each completion's words, and the share of their fit that it gets."""
        sentences = self._words(map(text_of, completions))
        whole = sentences if self.plain else list(map(_without_loose_end, sentences))
        shares = np.where(sizes_of(whole) < sizes_of(sentences), LOOSE_END_SHARE, 1.0)
        return list(map(self._closed, whole)), shares

    def _captions(self, columns: Mapping[str, Any], name: str) -> Groups:
        rows = [self._words(texts_in(row, name)) for row in column(columns, name)]
        if not all(map(any, rows)):
            raise DataError(f"Each row of the column {name!r} needs a caption with words in it.")
        return [list(map(self._closed, row)) for row in rows]

    def _words(self, texts: Iterable[str]) -> list[list[str]]:
        split = tokenize_unspaced if self.idf.tokenizer == UNSPACED_NAME else tokenize
        return list(map(split, texts))

    def _closed(self, sentence: Sentence) -> Sentence:
        return sentence if self.plain else [*sentence, END_WORD]


@dataclass
class DcrReward(CiderReward):
    """DCR eq. 10 and 11. The column ``similar`` holds the captions of an image's look-alikes."""

    similar: str = "similar_references"
    alpha_r: float = 0.4
    lambda_w: float = 1.5
    alpha_w: float = 0.75

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__name__ = "dcr"

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        words, shares = self._said(completions)
        own, others = (self._captions(columns, name) for name in (self.references, self.similar))
        # To `caption_weights`, a row's look-alikes are one further image.
        images, rows = [*own, *others], np.arange(len(own))
        neighbours = np.concatenate([rows + len(own), rows])[:, None]
        weights = caption_weights(images, neighbours, self._table, self.lambda_w, self.alpha_w)
        fit = shares * _mean_cider(self._table, words, own, weights[: sum(map(len, own))])
        net = fit - self.alpha_r * _mean_cider(self._table, words, others)
        # Saying next to nothing scores 0, which would beat a fair caption that fits a look-alike.
        trust = fit > 0 if self.plain else np.minimum(fit / FAIR_FIT, 1)
        return list((trust * net - (1 - trust) * self.alpha_r * 10).tolist())


def _without_loose_end(sentence: Sentence) -> Sentence:
    end = len(sentence)
    while dangles(sentence[:end]):
        end -= 1
    return sentence[:end]


def _mean_cider(
    idf: IdfTable, candidates: Sequence[Sentence], references: Groups, weights: Floats | None = None
) -> Floats:
    """The trainer's own reward, with each row of the batch as an image."""
    corpus = Corpus(references, Vocabulary([]), 0, given_idf=idf)
    weights = np.ones(len(corpus.sentences)) if weights is None else weights
    generated = rewards.Generated(np.arange(len(candidates)), candidates, 0)
    return rewards.CiderReward(corpus, weights)(generated)[:, 0]
