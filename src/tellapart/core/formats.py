"""The stored formats: each one's version and schema."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tellapart.core.errors import DataError, cause_of
from tellapart.core.storage import write_json

NATURAL, POSITIVE = range(2**63), range(1, 2**63)


@dataclass(frozen=True)
class Format:
    """In a schema, a type or a range stands for a value, ``[schema]`` for a list, ``{str: schema}``
    for a mapping, and any other dict for a record, whose keys may be absent if they end in "?".
    """

    name: str
    version: int
    schema: dict[str, object]

    def write(self, path: Path, content: dict[str, Any], indent: int | None = 1) -> None:
        write_json(path, {"format": self.name, "version": self.version} | content, indent=indent)

    def read(self, path: Path) -> dict[str, Any]:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise DataError(f"Cannot read {path}: {cause_of(error)}.") from error
        except (ValueError, RecursionError) as error:
            raise DataError(f"{path} is damaged: {error}.") from error
        if not isinstance(content, dict) or content.get("format") != self.name:
            raise DataError(f"{path} is not a {self.name} file.")
        self.check_version(content.get("version"), path)
        return self.checked(content, path)

    def check_version(self, version: object, path: Path) -> None:
        if _fault(version, POSITIVE, ""):
            raise DataError(f"{path} is damaged: it does not say which format version it has.")
        if version not in range(self.version + 1):
            raise DataError(
                f"{path} has format version {version}, and this tellapart reads up to "
                f"{self.version}. Upgrade tellapart."
            )

    def checked(self, content: Any, path: Path) -> dict[str, Any]:
        if fault := _fault(content, self.schema, ""):
            raise DataError(f"{path} is damaged: {fault.removeprefix('.')}.")
        return dict(content)


MODEL = Format(
    "tellapart-model",
    2,
    {
        "encoder": {
            "name": str,
            "revision": str,
            "grid": NATURAL,
            "preprocessing": dict,
            "detector?": str,
            "detector_revision?": str,
        },
        "config": dict,
        "vocabulary": [str],
        "sizes?": {str: POSITIVE},
        "checksums?": {str: str},  # by file, since version 2
    },
)
RUN = Format("tellapart-run", 2, {"data": str, "request": dict, "config": dict})
CHECKPOINT = Format(
    "tellapart-checkpoint",
    2,
    {"step": NATURAL, "seconds": float, "epoch_loss": float, "best_score": float, "curve": [dict]},
)
IDF = Format(
    "tellapart-idf",
    1,
    {
        "tokenizer": str | None,
        "documents": POSITIVE,
        "words": [str],
        "ngrams": [{"prefix": [NATURAL], "word": [NATURAL]}],
        "frequencies": [POSITIVE],
    },
)
SIMILAR = Format("tellapart-similar", 1, {"method?": str, "neighbours": dict})
STUDY = Format(
    "tellapart-study",
    1,
    {
        "plan": {
            "systems": [str],
            "protocols": [str],
            "participants": POSITIVE,
            "trials": POSITIVE,
            "seed": int,
        },
        "items": [{"image": str, "look_alike": str, "captions": {str: str}}],
        "measures": {str: {str: {str: float}}},
        "signature": str,
    },
)
REPLIES = Format("tellapart-replies", 1, {"replies": {str: str | int | float}})
FEATURE_LINES = Format("tellapart-feature-lines", 1, {"names": [str], "checksums": [NATURAL]})


def _fault(value: Any, schema: Any, place: str) -> str | None:
    """The first way in which a value of JSON departs from its schema."""
    if isinstance(schema, range):
        fits = type(value) is int and value in schema
    elif isinstance(schema, list | dict):
        fits = type(value) is type(schema)
    else:
        fits = isinstance(value, int | float if schema is float else schema)
    if not fits or isinstance(value, bool):
        return f"{place or 'its content'} cannot be {json.dumps(value)[:40]}"
    if isinstance(schema, list):
        faults = (_fault(item, schema[0], place) for item in value)
    elif isinstance(schema, dict) and str in schema:
        faults = (_fault(item, schema[str], f"{place}.{key}") for key, item in value.items())
    elif isinstance(schema, dict):
        fields = {key.removesuffix("?"): own for key, own in schema.items()}
        faults = (
            _fault(value[key], own, f"{place}.{key}")
            if key in value
            else f"{place}.{key} is missing"
            for key, own in fields.items()
            if key in value or key in schema
        )
    else:
        return None
    return next(filter(None, faults), None)
