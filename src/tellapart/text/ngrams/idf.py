"""Document frequencies of n-grams, and the file that stores them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tellapart.core.errors import DataError
from tellapart.core.formats import IDF
from tellapart.core.storage import StrPath
from tellapart.text.ngrams.common import CommonNgrams
from tellapart.text.ngrams.index import (
    ID_BITS,
    ID_MASK,
    ORDERS,
    Level,
    NgramCounts,
    NgramIndex,
    Sentence,
)
from tellapart.text.ngrams.ragged import Floats, Ints, batches, gather, offsets_of, sizes_of

_BATCH_ENTRIES = 1 << 16


def document_frequencies(counts: NgramCounts, documents: Ints, rows: Ints) -> Ints:
    """In how many documents each n-gram occurs.

    Document d is made of the sentences ``rows[documents[d]:documents[d + 1]]``.
    """
    frequencies = np.zeros(counts.id_limit, np.int32)
    entries_before = offsets_of(np.diff(counts.offsets)[rows])[documents]
    for batch in batches(np.diff(entries_before), _BATCH_ENTRIES):
        entries, _ = gather(counts.offsets, rows[documents[batch.start] : documents[batch.stop]])
        ngrams = counts.ngrams.take(entries).astype(np.intp)
        offsets = entries_before[batch.start : batch.stop + 1] - entries_before[batch.start]
        for start, stop in pairwise(offsets.tolist()):
            own = ngrams[start:stop]
            frequencies[own] = frequencies.take(own) + 1  # once, however often it is listed
    return frequencies


@dataclass(frozen=True, eq=False)
class IdfTable:
    """How rare each n-gram is. A document is all the reference captions of one image."""

    index: NgramIndex
    frequencies: Ints  # by n-gram id
    documents: int
    tokenizer: str | None = None  # the name of the tokenizer that made the words, if known

    @classmethod
    def from_documents(cls, documents: Sequence[Sequence[Sentence]]) -> "IdfTable":
        index, counts = NgramIndex().extended(list(chain.from_iterable(documents)))
        return cls.from_counts(index, counts, offsets_of(sizes_of(documents)))

    @classmethod
    def from_counts(
        cls, index: NgramIndex, counts: NgramCounts, documents: Ints, rows: Ints | None = None
    ) -> "IdfTable":
        """As ``document_frequencies``; by default the documents are consecutive sentences."""
        if len(documents) < 2:
            raise DataError("An idf table needs the captions of at least one image.")
        rows = np.arange(len(counts)) if rows is None else rows
        return cls(index, document_frequencies(counts, documents, rows), len(documents) - 1)

    def weights(self, ngrams: Ints) -> Floats:
        """idf = ln N - ln max(1, df). An n-gram that the table lacks has df = 0."""
        return self._weights.take(ngrams, mode="clip")

    @cached_property
    def _weights(self) -> Floats:
        frequencies = np.maximum(np.append(self.frequencies, 0), 1)
        weights: Floats = np.log(self.documents / frequencies)
        return weights

    @cached_property
    def common(self) -> CommonNgrams:
        return CommonNgrams(self.index, self.frequencies, self._weights)

    @cached_property
    def digest(self) -> str:
        """A short hash of everything in the table that can move a score."""
        return hashlib.sha256(json.dumps(self._content()).encode()).hexdigest()[:10]

    def save(self, path: StrPath) -> None:
        IDF.write(Path(path), {"tokenizer": self.tokenizer} | self._content(), indent=None)

    @classmethod
    def load(cls, path: StrPath) -> "IdfTable":
        content = IDF.read(Path(path))
        try:
            return cls._from_content(content)
        except ValueError as error:
            raise DataError(
                f"{path} is a damaged idf table ({error}). Write it again with --save-idf."
            ) from error

    def _content(self) -> dict[str, Any]:
        """The table in a canonical order, without the n-grams that weigh as much as unseen ones."""
        is_kept = self.frequencies > 1
        words = sorted(word for word, id_ in self.index.words.items() if is_kept[id_])
        kept = np.array([self.index.words[word] for word in words], np.int64)
        new_id = np.zeros(len(is_kept), np.int64)
        new_id[kept] = np.arange(len(kept))
        levels = []
        for level in self.index.levels:
            keys, ids = level.keys[is_kept[level.ids]], level.ids[is_kept[level.ids]]
            prefixes, last_words = new_id[keys >> ID_BITS], new_id[keys & ID_MASK]
            order = np.lexsort((last_words, prefixes))
            levels.append({"prefix": prefixes[order].tolist(), "word": last_words[order].tolist()})
            new_id[ids[order]] = len(kept) + np.arange(len(ids))
            kept = np.concatenate([kept, ids[order]])
        return {
            "documents": self.documents,
            "words": words,
            "ngrams": levels,
            "frequencies": self.frequencies[kept].tolist(),
        }

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> "IdfTable":
        words = {word: id_ for id_, word in enumerate(content["words"])}
        size = len(content["words"])
        levels = []
        for level in content["ngrams"]:
            prefixes, last_words = (np.array(level[key], np.int64) for key in ("prefix", "word"))
            keys = prefixes << ID_BITS | last_words
            parts = np.concatenate([prefixes, last_words])
            if np.any(np.diff(keys) <= 0) or np.any(parts >= size):
                raise ValueError("its n-grams are out of order")
            levels.append(Level(keys, np.arange(size, size + len(keys), dtype=np.int32)))
            size += len(keys)
        index = NgramIndex(words, tuple(levels))
        frequencies = np.array(content["frequencies"], np.int64)
        documents = content["documents"]
        if len(levels) != ORDERS - 1 or not frequencies.shape == (size,) == (len(index),):
            raise ValueError("its lists differ in length")
        if documents < frequencies.max(initial=1):
            raise ValueError("it has too few documents")
        return cls(index, frequencies, documents, content["tokenizer"])
