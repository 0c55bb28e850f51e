"""From a preset or a TOML file, and KEY=VALUE overrides, to a checked `Config`."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tellapart.core.charsets import decoded
from tellapart.core.config.autosize import fitted_settings
from tellapart.core.config.schema import OTHER_SIMILARITIES, Config
from tellapart.core.errors import ConfigError, DataError
from tellapart.core.registry import CAPTIONERS, LISTENERS, REWARDS
from tellapart.core.storage import StrPath

Settings = dict[str, Any]

PRESETS = Path(__file__).parent / "presets"


@dataclass(frozen=True)
class Recipe:
    """A preset and the user's own settings, kept apart: fitting overrides only the preset."""

    preset_name: object
    preset: Settings
    own: Settings
    source: str  # names the user's settings in messages

    @classmethod
    def load(
        cls,
        preset: str | list[str] | None = None,
        file: StrPath | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "Recipe":
        if preset is not None and file is not None:
            raise ConfigError(
                f'Give a preset or a config file, not both. {file} can say extends = "{preset}".'
            )
        own = {} if file is None else read_toml(Path(file))
        name = own.pop("extends", "default" if preset is None else preset)
        base = _read_presets(name)
        changes = merged(*(nested(key, value) for key, value in (overrides or {}).items()))
        _check_stage_names(own, base)
        _check_stage_names(changes, merged(base, own))
        recipe = cls(
            name, base, merged(own, changes), "the settings" if file is None else str(file)
        )
        _check_names(recipe.config())  # a typing mistake should not wait for the features
        return recipe

    def config(self, fitted: Settings | None = None) -> Config:
        try:
            return Config.model_validate(merged(self.preset, fitted or {}, self.own))
        except ValidationError as error:
            problems = "; ".join(self._explain(problem) for problem in error.errors())
            raise ConfigError(f"In {self.source}: {problems}.") from None

    def fitted_to(self, images: int, caption_lengths: Sequence[int]) -> Config:
        config = self.config()
        if not config.fit_to_data:
            return config
        return self.config(fitted_settings(config, images, caption_lengths))

    def _explain(self, problem: Mapping[str, Any]) -> str:
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            known = flattened(Recipe.load().config().model_dump())
            close = difflib.get_close_matches(key, known, n=1)
            close += [name for name in known if name.endswith(f".{key}")]
            hint = f"did you mean {close[-1]}?" if close else "`tellapart presets default` has all"
            return f"there is no setting {key} ({hint})"
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "value_error":
            return f"{key}: {message}" if key else str(message)
        return f"{key} is {problem['input']!r}, but {message[0].lower()}{message[1:]}"


def preset_descriptions() -> dict[str, str]:
    """Each preset's name, and the comment on the first line of its file."""
    paths = sorted(PRESETS.glob("[!_]*.toml"), key=lambda path: path.stem)
    return {path.stem: path.read_text("utf-8").split("\n")[0].removeprefix("# ") for path in paths}


def parse_overrides(assignments: Iterable[str]) -> Settings:
    """``["a.b=1", "c=text"]`` to ``{"a.b": 1, "c": "text"}``: TOML values, or else bare text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise ConfigError(f"--set takes KEY=VALUE, as in model.width=256; got {assignment!r}.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key] = {"true": True, "false": False}.get(text.lower(), text)
    return overrides


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for key, value in settings.items():
        is_section = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def _check_names(config: Config) -> None:
    """Not in the schema: a stored model opens without the rewards that it was trained with."""
    CAPTIONERS.require(config.model.kind)
    LISTENERS.require(config.listener.kind)
    for name in config.rewards:
        REWARDS.require(name)
    for by in config.similar.by, config.evaluation.similar.by:
        if by not in OTHER_SIMILARITIES and by not in LISTENERS:
            known = ", ".join([*LISTENERS, *OTHER_SIMILARITIES])
            raise ConfigError(f"Similar sets cannot be made by {by!r}. Choose from {known}.")


def _check_stage_names(changes: Settings, recipe: Settings) -> None:
    """A mistyped name would otherwise add a whole stage."""
    changed, known = changes.get("stages"), recipe.get("stages", {})
    if not isinstance(changed, dict) or not isinstance(known, dict) or not known:
        return
    for name, stage in changed.items():
        if name not in known and isinstance(stage, dict) and "alpha_l" not in stage:
            raise ConfigError(
                f"The recipe has no stage {name}, only {', '.join(known)}. "
                f"To add one, set stages.{name}.alpha_l too."
            )


def _read_presets(names: object) -> Settings:
    """One preset or a list of them; a later one overrides an earlier one."""
    layers = []
    for name in names if isinstance(names, list) else [names]:
        if name not in [path.stem for path in PRESETS.glob("*.toml")]:
            known = ", ".join(preset_descriptions())
            raise ConfigError(f"There is no preset {name!r}. The presets are {known}.")
        settings = read_toml(PRESETS / f"{name}.toml")
        layers += [_read_presets(settings.pop("extends", [])), settings]
    return merged(*layers)


def read_toml(path: Path) -> Settings:
    try:
        return tomllib.loads(decoded(path.read_bytes(), path))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, DataError) as error:
        raise ConfigError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def nested(key: str, value: object) -> Settings:
    head, dot, rest = key.partition(".")
    return {head: nested(rest, value) if dot else value}


def merged(*layers: Settings) -> Settings:
    result: Settings = {}
    for layer in layers:
        for key, value in layer.items():
            both_sections = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both_sections else value
    return result
