"""A small captioned dataset of still lifes, generated from a seed for the demo and the tests."""

import json
import random
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from tellapart.scenes.drawing import (
    COLOURS,
    COMPANIONS,
    HANGINGS,
    OUTLINES,
    PATTERNS,
    SURFACES,
    draw,
)
from tellapart.storage import write_bytes, write_text

METADATA = "metadata.jsonl"

# People write both: the obvious, and what sets the picture apart.
VAGUE = (
    "a {colour} {thing} on a {surface}",
    "a {colour} {thing} sitting on a {surface}",
    "there is a {thing} on the {surface}",
    "a close up of a {thing} and some fruit",
)
EXACT = (
    "a {pattern} {colour} {thing} next to {companion} under a {hanging}",
    "a {pattern} {colour} {thing} with {companion} on the {side} and a {hanging} behind",
    "{companion} next to a {pattern} {colour} {thing} under a {hanging}",
)


@dataclass(frozen=True)
class Scene:
    thing: str
    colour: str
    pattern: str
    companion: str
    side: str
    surface: str
    hanging: str

    @classmethod
    def at_random(cls, chance: random.Random) -> "Scene":
        options = (OUTLINES, COLOURS, PATTERNS, COMPANIONS, ("left", "right"), SURFACES, HANGINGS)
        return cls(*(chance.choice(list(choices)) for choices in options))

    def captions(self, chance: random.Random) -> list[str]:
        exact = chance.choice((1, 2, 2))
        templates = chance.sample(VAGUE, 5 - exact) + chance.sample(EXACT, exact)
        chance.shuffle(templates)
        return [template.format(**vars(self)) for template in templates]


def write_scenes(folder: Path, count: int, seed: int = 0) -> Path:
    """Write ``count`` pictures and their captions, unless that is done, and return the folder."""
    if (folder / METADATA).exists():
        return folder
    chance = random.Random(seed)
    lines = []
    for number in range(count):
        scene, name = Scene.at_random(chance), f"scene-{number:04}.png"
        picture = BytesIO()
        draw(chance, **vars(scene)).save(picture, "PNG")
        write_bytes(folder / name, picture.getvalue())
        split = {0: "val", 1: "test"}.get(number % 6, "train")
        row = {"file_name": name, "split": split, "captions": scene.captions(chance)}
        lines.append(json.dumps(row) + "\n")
    write_text(folder / METADATA, "".join(lines))
    return folder
