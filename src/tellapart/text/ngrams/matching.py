"""Finds the n-grams that the two sentences of each (candidate, reference) pair share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tellapart.text.ngrams.index import NgramCounts
from tellapart.text.ngrams.ragged import (
    Ints,
    batches,
    distinct,
    gather,
    offsets_of,
    owners_of,
    run_starts,
)

# A batch's lookup table is candidates x their different n-grams; these keep it near cache size.
_BATCH_COST = 1 << 12
_LEAST_CANDIDATE_COST = 32
_REFERENCE_ENTRIES_PER_COST = 64


class Matches(NamedTuple):
    """One batch of pairs. The last three arrays have an item for each shared n-gram."""

    pairs: Ints  # positions in the caller's arrays of rows
    pair: Ints  # a position in ``pairs``
    candidate_entry: Ints
    reference_entry: Ints


def shared_ngrams(
    candidates: NgramCounts, references: NgramCounts, candidate_rows: Ints, reference_rows: Ints
) -> Iterator[Matches]:
    """The references' n-grams must all be in the index that counted the candidates."""
    by_candidate = np.argsort(candidate_rows, kind="stable")
    candidate_rows, reference_rows = candidate_rows[by_candidate], reference_rows[by_candidate]
    own = candidates.offsets[candidate_rows + 1] - candidates.offsets[candidate_rows]
    other = references.offsets[reference_rows + 1] - references.offsets[reference_rows]
    costs = run_starts(candidate_rows) * np.maximum(own, _LEAST_CANDIDATE_COST)
    costs = costs * _REFERENCE_ENTRIES_PER_COST + other

    # Column 0 of a table stands for every n-gram that no candidate of the batch has.
    column_type = np.min_scalar_type(2 * (_BATCH_COST + int(own.max(initial=0))))
    column_of = np.zeros(max(candidates.id_limit, references.id_limit), column_type)
    for batch in batches(costs, _BATCH_COST * _REFERENCE_ENTRIES_PER_COST):
        found = _match(
            candidates, references, candidate_rows[batch], reference_rows[batch], column_of
        )
        yield Matches(by_candidate[batch], *found)


def _match(
    candidates: NgramCounts,
    references: NgramCounts,
    candidate_rows: Ints,
    reference_rows: Ints,
    column_of: Ints,
) -> tuple[Ints, Ints, Ints]:
    # table[candidate, n-gram's column] is 1 + a position in own_entries, or 0.
    is_new = run_starts(candidate_rows)
    own_entries, own_sizes = gather(candidates.offsets, candidate_rows[is_new])
    ngrams = candidates.ngrams.take(own_entries).astype(np.intp)
    marks = np.arange(1, len(ngrams) + 1, dtype=column_of.dtype)
    column_of[ngrams] = marks
    different = ngrams[column_of[ngrams] == marks]
    column_of[different] = marks[: len(different)]
    width = len(different) + 1
    table = np.zeros(len(own_sizes) * width, column_of.dtype)
    table[owners_of(own_sizes) * width + column_of[ngrams]] = marks

    # Read each reference once, and drop the n-grams that no candidate has: most of them.
    rows, row_of_pair = distinct(reference_rows)
    entries, sizes = gather(references.offsets, rows)
    columns = column_of.take(references.ngrams.take(entries))
    column_of[different] = 0
    kept = np.flatnonzero(columns != 0)

    places, sizes = gather(kept.searchsorted(offsets_of(sizes)), row_of_pair)
    lookups = np.repeat((np.cumsum(is_new) - 1) * width, sizes)
    lookups += columns.take(kept).take(places)
    found = table.take(lookups)
    hits = np.flatnonzero(found != 0)
    own, other = own_entries.take(found.take(hits) - 1), entries.take(kept).take(places.take(hits))
    return owners_of(sizes).take(hits), own, other
