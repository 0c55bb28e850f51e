"""A tiny dataset on disk, with two systems' results. Its text is full of markup."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

MARKUP = '</script><img src=x onerror="window.hit=1"><!-- {{ 7*7 }} &amp;'
ODD_FILE = "<img src=x onerror='window.hit=1'>.jpg"
COLOURS = ["red", "blue", "green", "yellow", "black", "white", "pink"]
THINGS = ["dog on the grass", "train at the station"]


@dataclass
class Material:
    data: Path
    results: list[Path]
    similar: Path
    references: dict[str, list[str]]
    systems: dict[str, dict[str, str]]
    neighbours: dict[str, list[str]]

    @property
    def arguments(self):
        return [self.data, *self.results, "--similar", self.similar]


def noise(seed, size=(48, 36)):
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1]))


def make_material(folder):
    """Each thing comes in each colour; its look-alikes are two other colours of it."""
    data = folder / "toys"
    data.mkdir()
    references, neighbours, bland, exact = {}, {}, {}, {}
    for thing in THINGS:
        names = [f"{colour}-{thing.split()[0]}.jpg" for colour in COLOURS]
        names = [ODD_FILE if name == "pink-train.jpg" else name for name in names]
        for place, (name, colour) in enumerate(zip(names, COLOURS, strict=True)):
            noise(name).save(data / name, comment="a private remark")
            references[name] = [f"a {thing}", f"a {colour} {thing}", f"one {thing} is {colour}"]
            neighbours[name] = [names[place - 1], names[place - 2]]
            bland[name], exact[name] = f"a {thing}", f"a {colour} {thing}"
    exact["red-dog.jpg"] = "a purple dog on the grass"
    exact[ODD_FILE] = MARKUP
    references[ODD_FILE].append(MARKUP)
    systems = {"bland": bland, "<i>exact": exact}
    (data / "captions.json").write_text(json.dumps(references))
    (folder / "similar.json").write_text(json.dumps(neighbours))
    results = [folder / f"{name}.json" for name in systems]
    for path, captions in zip(results, systems.values(), strict=True):
        path.write_text(json.dumps([{"image_id": i, "caption": c} for i, c in captions.items()]))
    return Material(data, results, folder / "similar.json", references, systems, neighbours)


def gallery_data(path):
    html = path.read_text(encoding="utf-8")
    return json.loads(html.split('id="data">')[1].split("</script>")[0])
