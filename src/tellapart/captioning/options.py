"""How captions are to be written."""

import math
from dataclasses import dataclass

from tellapart.errors import ConfigError
from tellapart.storage import StrPath

MOST_WORDS, WIDEST_BEAM = 200, 100


@dataclass(frozen=True)
class CaptionOptions:
    """None leaves each to the model or the style."""

    distinct: float | None = None
    listener: str | None = None
    prompt: str | None = None
    max_words: int | None = None
    style: str | None = None
    context: StrPath | None = None
    beam: int | None = None
    features: StrPath | None = None

    def __post_init__(self) -> None:
        if self.distinct is not None and not (math.isfinite(self.distinct) and self.distinct >= 0):
            raise ConfigError(f"--distinct must be 0 or more, not {self.distinct}.")
        if self.beam is not None and not 1 <= self.beam <= WIDEST_BEAM:
            raise ConfigError(f"The beam must be from 1 to {WIDEST_BEAM}, not {self.beam}.")
        if self.max_words is not None and not 1 <= self.max_words <= MOST_WORDS:
            raise ConfigError(f"--max-words must be from 1 to {MOST_WORDS}, not {self.max_words}.")

    def refuse(self, model: str, *names: str) -> None:
        for name in (name for name in names if getattr(self, name) is not None):
            raise ConfigError(
                f"--{name.replace('_', '-')} does not apply to {model}. Leave it out."
            )
