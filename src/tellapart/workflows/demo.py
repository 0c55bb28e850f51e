"""`tellapart demo`: the whole pipeline on generated data."""

from pathlib import Path

from tellapart import progress
from tellapart.compute import processes
from tellapart.config.recipe import Recipe
from tellapart.data.scenes import write_scenes
from tellapart.metrics.scores import Scores
from tellapart.storage import StrPath
from tellapart.workflows.output_folder import claimed
from tellapart.workflows.run import compare
from tellapart.workflows.train import opened_job

IMAGES = 1_200
ABOUT_THE_DATA = (
    "The pictures and their captions are generated from a seed, not photographs or people's "
    "words. The scores come from the models trained on them here."
)


def demo(out: StrPath = "runs/demo", *, device: str = "auto") -> Scores:
    """Draw a dataset into ``out``, and `run` on it with nothing to download."""
    out, data = Path(out), Path(out, "still-lifes")
    with claimed(out):
        progress.note(f"Generating {IMAGES:,} still lifes and their captions in {out}.")
        processes.on_first(lambda: write_scenes(data, IMAGES))
    with opened_job(data, out, Recipe.load("demo"), None, device) as job:
        return compare(job, out, notes=[ABOUT_THE_DATA], author="reference")
