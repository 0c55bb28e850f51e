"""A small captioned dataset of still lifes, generated from a seed for the demo and the tests."""

import json
import random
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from tellapart.core.storage import write_bytes, write_text
from tellapart.training.scenes.drawing import (
    COLOURS,
    COMPANIONS,
    HANGINGS,
    OUTLINES,
    PATTERNS,
    SURFACES,
    draw,
)

METADATA = "metadata.jsonl"
WRITERS = 5

# As people do, each writer mentions some details and not others, in words of their own.
SYNONYMS = {
    "mug": ("mug", "mug", "cup", "coffee mug", "coffee cup"),
    "vase": ("vase", "vase", "flower vase", "jar", "pot"),
    "bottle": ("bottle", "bottle", "flask", "wine bottle"),
    "bowl": ("bowl", "bowl", "dish", "serving bowl", "basin"),
    "table": ("table", "table", "wooden table", "desk", "brown tabletop"),
    "shelf": ("shelf", "shelf", "grey shelf", "counter", "stone ledge"),
    "painting": ("painting", "picture", "framed picture"),
    "lamp": ("lamp", "light", "ceiling lamp"),
    "clock": ("clock", "wall clock", "round clock"),
    "window": ("window", "window", "small window"),
    "dotted": ("dotted", "dotted", "dotted", "spotted"),
    "striped": ("striped", "striped", "striped", "stripy"),
    "plain": ("plain", "plain", "plain", "simple"),
}
# The share of writers who mention each, and their ways to say it. Few name the fruit or the
# pattern, so CIDEr gains next to nothing by them, as with the details of real photographs.
OPENINGS = (0.35, "there is|close up of|drawing of|still life of|cartoon showing|this is|we see")
ADJECTIVES = (
    (0.2, "large|big|single|ceramic|glazed|nice|pretty|decorative"),
    (0.3, "{pattern}"),
    (0.75, "{colour}"),
)
VERBS = (0.5, "sits|sitting|stands|standing|rests|resting|placed|is shown|displayed")
DETAILS = (
    (0.65, "on a {surface}|on the {surface}|on top of a {surface}|atop the {surface}"),
    (0.36, "next to {fruit}|beside {fruit}|near {fruit}|by {fruit}|with {fruit} on the {side}"),
    (0.3, "under a {hanging}|below a {hanging}|beneath the {hanging}|with a {hanging} behind it"),
    (0.25, "against a pale wall|in a bright room|indoors|in the kitchen|in front of a wall"),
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

    def caption(self, chance: random.Random) -> str:
        def mentioned(*options: tuple[float, str]) -> list[str]:
            said = [ways for share, ways in options if chance.random() < share]
            return [chance.choice(ways.split("|")) for ways in said]

        while not (details := mentioned(*DETAILS)):
            pass
        chance.shuffle(details)
        subject = ["a", *mentioned(*ADJECTIVES), "{thing}"]
        opening = mentioned(OPENINGS)
        frame = " ".join([*opening, *subject, *([] if opening else mentioned(VERBS)), *details])
        words = {part: chance.choice(SYNONYMS.get(own, [own])) for part, own in vars(self).items()}
        return frame.format(fruit=self.companion, **words)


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
        captions = [scene.caption(chance) for _ in range(WRITERS)]
        lines.append(json.dumps({"file_name": name, "split": split, "captions": captions}) + "\n")
    write_text(folder / METADATA, "".join(lines))
    return folder
