"""The table of a sweep: a base recipe, and each row's name and settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tellapart.core.config.recipe import Recipe, Settings, merged, nested, read_toml
from tellapart.core.errors import ConfigError
from tellapart.core.storage import StrPath

TABLES = Path(__file__).parent / "tables"
SAME_IN_ALL_ROWS = ("seed", "features", "evaluation")  # or the rows' scores would not compare
_FILE_NAME = re.compile(r"[\w+][\w+=.,() -]{0,79}")


class _Layer(BaseModel):
    """Any other key is a setting."""

    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False)
    extends: str | list[str] | None = None


class _Row(_Layer):
    against: str | None = None
    published: dict[str, int | float] = {}


class _File(_Layer):
    split: Literal["test", "val"] = "test"
    metrics: list[str] = []
    self_retrieval: Annotated[int, Field(ge=0)] = 0
    rows: Annotated[dict[str, _Row], Field(min_length=1)]


@dataclass(frozen=True)
class Row:
    recipe: Recipe
    against: str  # the row that it is compared with; itself for none
    published: dict[str, float]


@dataclass(frozen=True)
class Table:
    base: Recipe
    rows: dict[str, Row]
    split: str
    metrics: list[str]
    self_retrieval: int  # if set, each row's own likelihood ranks so many images

    @classmethod
    def load(cls, name: StrPath, overrides: Mapping[str, object] | None = None) -> "Table":
        """``overrides`` change the base recipe. What a row sets itself stays."""
        file = _read(name)
        changes = (nested(key, value) for key, value in (overrides or {}).items())
        settings, rows = merged(file.model_extra or {}, *changes), dict[str, Row]()
        base = _recipe(file.extends, settings, str(name))
        for label, row in file.rows.items():
            place, own = f"{name}, row {label!r}", row.model_extra or {}
            is_taken = label.casefold() in map(str.casefold, rows) or "-seed-" in label
            if is_taken or not _FILE_NAME.fullmatch(label):
                raise ConfigError(
                    f"{place}: a row's name is also its file's. Use up to 80 letters, digits, "
                    "spaces and +=.,()-, without -seed-, and let no two differ only in case."
                )
            against = row.against or next(iter(file.rows))
            if against not in [*rows, label]:
                raise ConfigError(f"{place}: against must name an earlier row, not {against!r}.")
            extends = file.extends if row.extends is None else row.extends
            recipe = _recipe(extends, merged(settings, own), place)
            for key in SAME_IN_ALL_ROWS:
                if getattr(recipe.config(), key) != getattr(base.config(), key):
                    raise ConfigError(f"{place}: all rows share {key}, so set that above them.")
            rows[label] = Row(recipe, against, row.published)
        return cls(base, rows, file.split, file.metrics, file.self_retrieval)


def _read(name: StrPath) -> _File:
    ours = {path.stem: path for path in sorted(TABLES.glob("*.toml"))}
    if not (path := ours.get(str(name), Path(name))).exists():
        raise ConfigError(
            f"There is no table {name}. Give a TOML file, or one of {', '.join(ours)}."
        )
    try:
        return _File.model_validate(read_toml(path))
    except ValidationError as error:
        fault = error.errors()[0]
        raise ConfigError(
            f"In {name}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        ) from None


def _recipe(extends: str | list[str] | None, settings: Settings, place: str) -> Recipe:
    try:
        return Recipe.load(extends, overrides=settings)
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None
