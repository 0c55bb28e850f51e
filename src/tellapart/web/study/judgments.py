"""Answers with the blinding taken off: one row for each number that a participant gave."""

from collections.abc import Iterator
from typing import NamedTuple

from tellapart.web.study.design import CRITERIA
from tellapart.web.study.store import Answer, Study


class Judgment(NamedTuple):
    """``value`` is about ``system``, wherever it was shown, and higher is always better for it."""

    participant: int
    position: int
    protocol: str
    image: str
    criterion: str
    system: str
    against: str  # the other system in a pair, or the look-alike in retrieval
    value: int
    place: int  # where the system's caption stood, or in retrieval the target; from 1
    caption: str
    answered_at: str


def read_judgments(study: Study) -> list[Judgment]:
    return [
        Judgment(
            answer.trial.participant,
            answer.trial.position,
            answer.trial.protocol,
            answer.trial.target,
            criterion,
            system,
            against,
            value,
            place + 1,
            study.items[answer.trial.target].captions[system],
            answer.answered_at,
        )
        for answer in study.answers()
        for criterion, system, against, value, place in _unblind(answer, study.plan.systems[0])
    ]


def _unblind(answer: Answer, first: str) -> Iterator[tuple[str, str, str, int, int]]:
    trial, values = answer.trial, answer.values
    if trial.protocol == "retrieval":
        place = trial.images.index(trial.target)
        yield "correct", trial.systems[0], trial.images[1 - place], int(values[0] == place), place
    elif trial.protocol == "rating":
        for index, value in enumerate(values):
            place, criterion = divmod(index, len(CRITERIA))
            yield CRITERIA[criterion], trial.systems[place], "", value, place
    else:
        place = 1 - trial.systems.index(first)
        system = trial.systems[place]
        if trial.protocol == "choice":
            for name, value in zip(CRITERIA, values, strict=True):
                yield name, system, first, int(value == place), place
        else:
            yield "distinctiveness", system, first, values[0] if place else -values[0], place
