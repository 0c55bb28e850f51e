"""How captions are to be written."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tellapart.core.errors import ConfigError
from tellapart.core.storage import StrPath

MOST_WORDS, WIDEST_BEAM = 200, 100
MAX_SIDE, SHORTEST_SIDE = 1024, 32  # pixels
CONCURRENCY, MOST_CONCURRENCY = 4, 256
PRECISIONS = ("auto", "float32", "bfloat16", "float16")
LONGEST_TIMEOUT = 86_400  # seconds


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
    max_side: int | None = None
    precision: str | None = None
    language: str | None = None
    endpoint: str | None = None
    concurrency: int | None = None
    timeout: float | None = None
    request: Mapping[str, Any] | None = None  # more fields for each request to the server
    checker: str | None = None
    limit: int | None = None
    refresh: bool = False
    max_characters: int | None = None  # what the captions' destination takes

    def __post_init__(self) -> None:
        if self.distinct is not None and not (math.isfinite(self.distinct) and self.distinct >= 0):
            raise ConfigError(f"--distinct must be 0 or more, not {self.distinct}.")
        if self.limit is not None and self.limit < 1:
            raise ConfigError(f"--limit must be 1 or more, not {self.limit}.")
        if self.beam is not None and not 1 <= self.beam <= WIDEST_BEAM:
            raise ConfigError(f"The beam must be from 1 to {WIDEST_BEAM}, not {self.beam}.")
        if self.max_words is not None and not 1 <= self.max_words <= MOST_WORDS:
            raise ConfigError(f"--max-words must be from 1 to {MOST_WORDS}, not {self.max_words}.")
        if self.max_side is not None and self.max_side < SHORTEST_SIDE:
            raise ConfigError(f"--max-side must be {SHORTEST_SIDE} or more, not {self.max_side}.")
        if self.precision not in (None, *PRECISIONS):
            known = ", ".join(PRECISIONS)
            raise ConfigError(f"There is no precision {self.precision!r}. Choose one of: {known}.")
        if self.language is not None and not any(map(str.isalpha, self.language)):
            raise ConfigError("--language needs a name, such as German.")
        if self.concurrency is not None and not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise ConfigError(
                f"--concurrency must be from 1 to {MOST_CONCURRENCY}, not {self.concurrency}."
            )
        if self.timeout is not None and not 0 < self.timeout <= LONGEST_TIMEOUT:
            raise ConfigError(
                f"--timeout must be above 0 and at most {LONGEST_TIMEOUT:,}, not {self.timeout}."
            )

    @property
    def other_language(self) -> str | None:
        is_english = self.language is None or self.language.strip().lower() in ("english", "en")
        return None if is_english else self.language

    def refuse(self, model: str, *names: str) -> None:
        for name in (name for name in names if getattr(self, name) is not None):
            raise ConfigError(
                f"--{name.replace('_', '-')} does not apply to {model}. Leave it out."
            )
