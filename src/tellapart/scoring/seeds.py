"""Scores of systems that were each trained several times."""

import re
from collections.abc import Mapping, Sequence

from tellapart.core.errors import ConfigError, name_some
from tellapart.data import Dataset
from tellapart.scoring.inputs import CaptionSource
from tellapart.scoring.scorer import ScoreOptions, score_systems
from tellapart.scoring.scores import Scores, SystemScores
from tellapart.scoring.sources import Seeds


def score_seeds(
    references: Dataset | CaptionSource,
    systems: Mapping[str, Sequence[CaptionSource]],
    options: ScoreOptions,
) -> Scores:
    """Each system's mean over its sets of captions, one set a seed. The first is the baseline."""
    if bare := [name for name, own in systems.items() if not own]:
        raise ConfigError(
            f"Each system needs captions from a seed, and {name_some(bare)} has none."
        )
    return score_systems(references, {name: Seeds(own) for name, own in systems.items()}, options)


def of_one_seed(scores: Scores, name: str, place: int) -> Scores:
    """What one training of one system scored, with no intervals."""
    system = next(system for system in scores.systems if system.name == name)
    own = {key: values[place] for key, values in system.by_seed.items()} or system.scores
    signature = re.sub(r"\|seeds:[\d+]+", "", scores.signature)
    return Scores(signature, [SystemScores(name, system.images, own)])
