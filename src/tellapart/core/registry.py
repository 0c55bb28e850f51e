"""Metrics, rewards, captioners and listeners by name: ours, and those that users add.

A name is only ever looked up. Nothing that a recipe or a model folder says is imported.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, TypeVar

from tellapart.core.errors import ConfigError, DependencyError


class Registered:
    """The base of each role. ``name`` is set when a class is registered."""

    registry: ClassVar["Registry"]
    name: ClassVar[str]


T = TypeVar("T", bound=Registered)


class Registry:
    """A class is imported on first use, so that naming a captioner needs no torch."""

    def __init__(self, role: str, room: str, ours: dict[str, str]) -> None:
        """``ours`` gives the names of each ``module:Class`` under ``room``."""
        self.role = role
        self._classes: dict[str, type | str] = {
            name: f"tellapart.{room}.{place}"
            for names, place in ours.items()
            for name in names.split()
        }
        self.ours = tuple(self._classes)

    def __iter__(self) -> Iterator[str]:
        from importlib.metadata import entry_points

        for entry in entry_points(group=f"tellapart.{self.role}s"):
            self._classes.setdefault(entry.name, entry.value)
        return iter(self._classes)

    def __contains__(self, name: str) -> bool:
        return name in self._classes or name in iter(self)

    def __getitem__(self, name: str) -> Any:
        self.require(name)
        found = self._classes[name]
        if not isinstance(found, str):
            return found
        with importing(f"the {self.role} {name}") if name not in self.ours else nullcontext():
            kind = resolve_name(found)
        self._keep(name, kind)
        return kind

    def require(self, name: str) -> None:
        if name not in self:
            raise ConfigError(
                f"There is no {self.role} {name!r}. Choose from {', '.join(self)}. If an extension "
                "brings it, install that, or name its module with --plugin."
            )

    def add(self, name: str, kind: type[Registered]) -> None:
        if name in self.ours or not re.fullmatch("[a-z][a-z0-9_]*", name):
            raise ConfigError(
                f"A {self.role} cannot be named {name!r}. Use lower-case letters, digits and _, "
                f"and none of {', '.join(self.ours)}."
            )
        self._keep(name, kind)

    def _keep(self, name: str, kind: type[Registered]) -> None:
        if getattr(kind, "registry", None) is not self:
            raise ConfigError(f"{kind!r} is no {self.role}. See docs/contributing.md for its base.")
        kind.name, self._classes[name] = name, kind


# In the order of a table's columns.
METRICS = Registry(
    "metric",
    "scoring.metrics",
    {
        "bleu1 bleu2 bleu3 bleu4": "bleu:Bleu",
        "meteor": "java.meteor:Meteor",
        "rouge_l": "rouge:RougeL",
        "cider": "cider:Cider",
        "spice": "java.spice:Spice",
        "ciderbtw": "cider:CiderBtw",
        "cider_pick": "cider:CiderPick",
        "r1 r5 r10 lookalike": "retrieval:Retrieval",
        "clipscore": "clipscore:ClipScore",
        "faithfulness": "faithfulness:Faithfulness",
        "chair_s chair_i object_recall": "chair:Chair",
        "unique vocabulary": "wording:Variety",
        "length": "wording:Length",
        "repetition": "wording:Repetition",
        "dangling": "wording:Dangling",
        "unsupported": "wording:Unsupported",
    },
)
REWARDS = Registry(
    "reward",
    "training.objectives",
    {
        "cider": "rewards:CiderReward",
        "content_sensitive": "csgd:ContentSensitive",
        "global_discriminative": "csgd:GlobalDiscriminative",
    },
)
CAPTIONERS = Registry(
    "captioner",
    "models.captioners",
    {
        "transformer": "transformer:Transformer",
        "show_tell": "lstms:ShowTell",
        "fc": "lstms:FC",
        "att2in": "lstms:Att2in",
        "updown": "lstms:UpDown",
        "pretrained": "pretrained:LoraCaptioner",
    },
)
LISTENERS = Registry(
    "listener", "models.listeners", {"vsepp": "trained:Vsepp", "scan": "trained:Scan"}
)


def register(name: str) -> Callable[[type[T]], type[T]]:
    """Decorate a metric, reward, captioner or listener, so that options and recipes can name it."""

    def registered(kind: type[T]) -> type[T]:
        if not (isinstance(kind, type) and issubclass(kind, Registered)):
            raise ConfigError(f"{kind!r} must be a subclass of a base in tellapart.extend.")
        kind.registry.add(name, kind)
        return kind

    return registered


def import_plugin(name: str) -> None:
    """Import a module that the user has named, or a .py file, for what it registers."""
    folder, module = (Path(name).parent, Path(name).stem) if name.endswith(".py") else (".", name)
    sys.path.append(str(Path(folder).resolve()))
    with importing(f"the plugin {name}"):
        import_module(module)


@contextmanager
def importing(what: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise DependencyError(f"Cannot import {what}: {error}.") from error
