"""How `score` and `report` grow with ten times the images: python -m benchmarks.speed.scoring_scale

Each command is a new process. Of each COCO image's real captions, two are the results of two
systems and, with the rest, its references. The similar sets are given, and drawn at random. Without
them, both commands first find exact CIDEr sets, which compares all pairs of images: `similar` shows
that part alone. There are no pictures: a report holds 24 MB at most, whatever the images.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

from benchmarks.speed.stopwatch import peak_megabytes

INPUTS = "references.json first.json second.json --similar similar.json"
COMMANDS = {
    "score": f"score {INPUTS}",
    "report": f"report {INPUTS} --out report.html",
    "similar": "similar references.json --by cider --out found.json",
}


def write_inputs(folders):
    from benchmarks.coco_text import coco_captions
    from tellapart.similar import at_random

    everything = list(coco_captions(max(folders)).items())
    for images, folder in folders.items():
        captions = dict(everything[:images])
        files = {
            "references": captions,
            "first": {image: own[0] for image, own in captions.items()},
            "second": {image: own[1] for image, own in captions.items()},
            "similar": at_random(list(captions), 5, seed=0).neighbours,
        }
        folder.mkdir()
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps(content))


def cost(command, folder):
    """CPU seconds and peak megabytes."""
    arguments = [sys.executable, "-m", "tellapart", *command.split()]
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=folder, text=True, **output) as child:
        messages = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}\n{messages}")
    return usage.ru_utime + usage.ru_stime, peak_megabytes(usage)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5000, help="the smaller size")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        folders = {size: Path(root, str(size)) for size in (options.images, 10 * options.images)}
        # A command's peak counts its parent's memory too, so this process must stay small.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write_inputs, [folders])
        print(
            "| Command | {:,} images | {:,} images | Ratios |\n|---|--:|--:|--:|".format(*folders)
        )
        for name in options.commands:
            small, large = (cost(COMMANDS[name], folder) for folder in folders.values())
            cells = [f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (small, large)]
            ratios = f"{large[0] / small[0]:.1f}, {large[1] / small[1]:.1f}"
            print(f"| `{name}` | {' | '.join(cells)} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
