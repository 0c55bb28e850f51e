"""From judgments to the tables of DCR's section 6. Each system is tested against the first."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from tellapart.core.errors import ConfigError, name_some
from tellapart.web.study import statistics
from tellapart.web.study.design import CRITERIA, PAIRWISE
from tellapart.web.study.judgments import Judgment, read_judgments
from tellapart.web.study.results import Row, StudyResults
from tellapart.web.study.statistics import Sample
from tellapart.web.study.store import Study

Analysis = Callable[[Study, Sequence[Judgment]], Iterator[Row]]


def analyse(study: Study, exclude: Collection[int] = ()) -> StudyResults:
    if unknown := name_some(n for n in exclude if n not in range(1, study.plan.participants + 1)):
        raise ConfigError(f"There is no participant {unknown}. `tellapart study links` lists them.")
    judgments = [row for row in read_judgments(study) if row.participant not in exclude]
    analyses: list[tuple[str, str, Analysis]] = [
        ("retrieval", "retrieval", _retrieval),
        ("choice", "choice", _choice),
        ("rating", "rating", _rating),
        ("comparison", "comparison", _comparison),
        ("correlation", "comparison", _correlation),
    ]
    return StudyResults(
        signature=study.signature,
        participants=len({row.participant for row in judgments}),
        answered=len({(row.participant, row.position) for row in judgments}),
        trials=study.progress()[1] - sum(study.progress(n)[1] for n in set(exclude)),
        tables={
            table: list(rows(study, [row for row in judgments if row.protocol == protocol]))
            for table, protocol, rows in analyses
            if protocol in study.plan.protocols
        },
        notes=list(_notes(study, exclude)),
        judgments=judgments,
    )


def _retrieval(study: Study, rows: Sequence[Judgment]) -> Iterator[Row]:
    """Table 7."""
    samples = {name: _sample(study, rows, name, "correct") for name in study.plan.systems}
    first = samples[study.plan.systems[0]]
    for name, sample in samples.items():
        row: Row = {
            "system": name,
            "answers": len(sample),
            "correct": statistics.proportion(sample),
        }
        if sample is not first:
            row["difference"] = statistics.difference(first, sample)
            row["z"] = statistics.two_proportion_z(first.values, sample.values)
        yield row


def _choice(study: Study, rows: Sequence[Judgment]) -> Iterator[Row]:
    """Figure 5."""
    for first, name in study.plan.conditions("choice"):
        for criterion in CRITERIA:
            sample = _sample(study, rows, name, criterion)
            yield {
                "system": name,
                "against": first,
                "criterion": criterion,
                "answers": len(sample),
                "preferred": statistics.proportion(sample),
                "chi_square": statistics.chi_square(sample.values),
            }


def _rating(study: Study, rows: Sequence[Judgment]) -> Iterator[Row]:
    """Table 8."""
    for criterion in CRITERIA:
        samples = {name: _sample(study, rows, name, criterion) for name in study.plan.systems}
        first = samples[study.plan.systems[0]]
        for name, sample in samples.items():
            row: Row = {"system": name, "criterion": criterion, "answers": len(sample)}
            # "No effect" has no meaning for a rating alone, so its p-value is left out.
            rating = statistics.mean(sample)
            row["rating"] = statistics.Estimate(rating.value, rating.interval)
            if sample is not first:
                # Every screen rates every system, so the samples line up.
                gains = Sample(sample.values - first.values, sample.raters, sample.images)
                row["difference"] = statistics.mean(gains)
                row["t"] = statistics.paired_t(gains.values)
            yield row


def _comparison(study: Study, rows: Sequence[Judgment]) -> Iterator[Row]:
    for first, name in study.plan.conditions("comparison"):
        sample = _sample(study, rows, name, "distinctiveness")
        score = statistics.mean(sample)
        yield {"system": name, "against": first, "answers": len(sample), "score": score}


def _correlation(study: Study, rows: Sequence[Judgment]) -> Iterator[Row]:
    """Table 9. Both sides are signed so that agreement with people is positive."""
    first, *others = study.plan.systems
    groups = [(name, [row for row in rows if row.system == name]) for name in others]
    if len(others) > 1:
        groups.append(("(all)", list(rows)))
    for name, group in groups:
        keys = sorted({(row.system, row.image) for row in group})
        number = {key: index for index, key in enumerate(keys)}
        pairs = np.array([number[row.system, row.image] for row in group], dtype=np.int64)
        sample = _as_sample(study, group)
        for metric, values in study.measures.items():
            gains = np.array([values[first][image] - values[other][image] for other, image in keys])
            cells: Row = {"system": name, "against": first, "metric": metric, "pairs": len(keys)}
            for kind in statistics.CORRELATIONS:
                cells[kind] = statistics.correlation(kind, sample, pairs, gains)
            yield cells


def _notes(study: Study, exclude: Collection[int]) -> Iterator[str]:
    if exclude:
        yield f"Participants left out: {', '.join(map(str, sorted(set(exclude))))}."
    if set(PAIRWISE) & set(study.plan.protocols):
        for pair in study.plan.conditions("choice"):
            if ties := sum(item.is_tie(pair) for item in study.items.values()):
                yield (
                    f"{pair[1]} and {pair[0]} wrote the same caption for {ties} of "
                    f"{len(study.items)} images; choice and comparison leave those out."
                )
    if "comparison" in study.plan.protocols and "listener_rank" not in study.measures:
        yield "Listener rank is missing because the study was created without --judge."


def _sample(study: Study, rows: Sequence[Judgment], system: str, criterion: str) -> Sample:
    return _as_sample(study, [r for r in rows if r.system == system and r.criterion == criterion])


def _as_sample(study: Study, rows: Sequence[Judgment]) -> Sample:
    number = {image: index for index, image in enumerate(study.items)}
    return Sample(
        np.array([row.value for row in rows], dtype=np.float64),
        np.array([row.participant for row in rows], dtype=np.int64),
        np.array([number[row.image] for row in rows], dtype=np.int64),
    )
