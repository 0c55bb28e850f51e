"""The stored formats: each one's version, its schema, and its migration from older versions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from annotated_types import Interval
from typing_extensions import TypedDict  # before Python 3.12, pydantic refuses typing's

from tellapart.core.errors import DataError, cause_of
from tellapart.core.storage import write_json

Content = dict[str, Any]
Natural = Annotated[int, Interval(ge=0, lt=2**63)]
Positive = Annotated[int, Interval(ge=1, lt=2**63)]


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    schema: type
    migrated: Callable[[Content], Content] = dict  # from any older version to this one

    def write(self, path: Path, content: Content, indent: int | None = 1) -> None:
        write_json(path, {"format": self.name, "version": self.version} | content, indent=indent)

    def read(self, path: Path) -> Content:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise DataError(f"Cannot read {path}: {cause_of(error)}.") from error
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path} is damaged: {error}.") from error
        if not isinstance(content, dict) or content.get("format") != self.name:
            raise DataError(f"{path} is not a {self.name} file.")
        self.check_version(content.get("version"), path)
        is_old = content["version"] < self.version
        return self.checked(self.migrated(content) if is_old else content, path)

    def check_version(self, version: object, path: Path) -> None:
        if type(version) is not int or version < 1:
            raise DataError(f"{path} is damaged: it does not say which format version it has.")
        if version > self.version:
            raise DataError(
                f"{path} has format version {version}, and this tellapart reads up to "
                f"{self.version}. Upgrade tellapart."
            )

    def checked(self, content: Any, path: Path) -> Content:
        validated(self.schema, content, path)
        return dict(content)


def validated(schema: type, content: object, path: Path) -> Any:
    """The content of a stored file as an instance of its schema."""
    from pydantic import ValidationError  # slow to import, and often not needed

    try:
        return _adapter(schema).validate_python(content, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its content"
        raise DataError(f"{path} is damaged: {place}: {fault['msg']}.") from error


@cache
def _adapter(schema: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(schema)


class _Encoder(TypedDict):
    name: str
    revision: str
    grid: Natural
    preprocessing: Content
    detector: NotRequired[str]
    detector_revision: NotRequired[str]


class _Model(TypedDict):
    encoder: _Encoder
    config: Content
    vocabulary: list[str]
    sizes: NotRequired[dict[str, Positive]]
    checksums: dict[str, str]  # of the weights, by file
    checksum: NotRequired[str]  # of all the above


class _Run(TypedDict):
    data: str
    request: Content
    config: Content
    vocabulary: list[str] | None


class _Checkpoint(TypedDict):
    step: Natural
    seconds: float
    epoch_loss: float
    best_score: float
    curve: list[Content]


class _Level(TypedDict):
    prefix: list[Natural]
    word: list[Natural]


class _Idf(TypedDict):
    tokenizer: str | None
    documents: Positive
    words: list[str]
    ngrams: list[_Level]
    frequencies: list[Positive]


class _Similar(TypedDict):
    method: NotRequired[str]
    neighbours: Content


class _Plan(TypedDict):
    systems: list[str]
    protocols: list[str]
    participants: Positive
    trials: Positive
    seed: int


class _Item(TypedDict):
    image: str
    look_alike: str
    captions: dict[str, str]


class _Study(TypedDict):
    plan: _Plan
    items: list[_Item]
    measures: dict[str, dict[str, dict[str, float]]]
    signature: str


class _Review(TypedDict):
    captions: dict[str, dict[str, Literal["approved", "edited"]]]  # by picture, then by text


class _Replies(TypedDict):
    replies: dict[str, str | float | list[str] | list[float]]


class _FeatureLines(TypedDict):
    names: list[str]
    checksums: list[Natural]


MODEL = Format("tellapart-model", 2, _Model, migrated=lambda old: old | {"checksums": {}})
RUN = Format("tellapart-run", 3, _Run, migrated=lambda old: old | {"vocabulary": None})
CHECKPOINT = Format("tellapart-checkpoint", 2, _Checkpoint)
IDF = Format("tellapart-idf", 1, _Idf)
SIMILAR = Format("tellapart-similar", 1, _Similar)
STUDY = Format("tellapart-study", 1, _Study)
REVIEW = Format("tellapart-review", 1, _Review)
REPLIES = Format("tellapart-replies", 1, _Replies)
FEATURE_LINES = Format("tellapart-feature-lines", 1, _FeatureLines)
