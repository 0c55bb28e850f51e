"""Which systems the user's paths mean: a file, a file given a name, or a run's folder."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tellapart.core.storage import StrPath

RUN_DATASET, RUN_SETS = "dataset.jsonl", "similar.json"
_SEED = re.compile(r"(.+?)(?:-seed-(\d+))?")


class Seeds(list[Any]):
    """One system's captions from several trainings."""


@dataclass(frozen=True)
class NamedFile:
    """An argument that may be ``NAME=FILE``."""

    name: str
    file: str

    @classmethod
    def parse(cls, text: str) -> "NamedFile":
        """Both a name and a path may hold ``=``, so the longest path that exists is taken."""
        ways = [cls("", text)]
        ways += [cls(text[: at.start()], text[at.end() :]) for at in re.finditer("=", text)]
        return next((way for way in ways if os.path.lexists(os.path.expanduser(way))), ways[-1])  # noqa: PTH111

    def __fspath__(self) -> str:
        return self.file

    __str__ = __fspath__


def run_folder(source: object) -> Path | None:
    """The folder, if ``run`` or ``sweep`` wrote it."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):  # noqa: PTH112
        return None
    folder = Path(source)
    return folder if (folder / RUN_DATASET).is_file() and (folder / "captions").is_dir() else None


def systems_in(files: Sequence[StrPath]) -> dict[str, Seeds]:
    """Files that are given one name are one system's seeds."""
    systems: dict[str, Seeds] = {}
    given = [file.name if isinstance(file, NamedFile) else "" for file in files]
    unnamed = iter(_names([f for f, name in zip(files, given, strict=True) if not name], given))
    for file, own in zip(files, given, strict=True):
        name = own or next(unnamed)
        if not (run := run_folder(file)):
            systems.setdefault(name, Seeds()).append(file)
            continue
        for system, _, path in _captions_in(run):
            whole = f"{name}/{system}" if own or len(files) > 1 else system
            systems.setdefault(whole, Seeds()).append(path)
    return systems


def _captions_in(run: Path) -> list[tuple[str, int, Path]]:
    """Each system and seed, in the order of the run's table. The first seed has no number."""
    place = {}
    with suppress(OSError, ValueError, LookupError, TypeError):
        table = json.loads((run / "scores.json").read_bytes())["systems"]
        place = {system["name"]: row for row, system in enumerate(table)}
    named = ((_SEED.fullmatch(path.stem), path) for path in run.glob("captions/[!.]*.json"))
    found = [(match[1], int(match[2] or -1), path) for match, path in named if match]
    return sorted(found, key=lambda one: (place.get(one[0], len(place)), one))


def _names(files: Sequence[StrPath], taken: Sequence[str]) -> list[str]:
    """A system goes by its file's name, with as much of the path as tells it from the others."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (links keep their names)
    spellings = [
        ["/".join([*path.parent.parts[::-1][:depth][::-1], path.stem]) for path in paths]
        for depth in range(max((len(path.parts) for path in paths), default=0))
    ]
    spellings += [[path.name for path in paths], list(map(str, paths))]
    seen, names = Counter(set(taken)), []
    for name in next(names for names in spellings if len(set(names)) == len(set(paths))):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
