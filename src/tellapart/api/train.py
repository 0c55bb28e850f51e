"""`tellapart train`, `run`, `sweep` and `demo`."""

from collections.abc import Mapping
from pathlib import Path

from tellapart.core import progress
from tellapart.core.config.recipe import Recipe
from tellapart.core.config.table import Table
from tellapart.core.errors import ConfigError
from tellapart.core.storage import StrPath
from tellapart.data import Reading, read_dataset
from tellapart.models import distributed
from tellapart.scoring.scores import Scores
from tellapart.training.card import write_card
from tellapart.training.experiment import compare
from tellapart.training.job import opened_job
from tellapart.training.run_folder import claimed
from tellapart.training.scenes import write_scenes
from tellapart.training.sweep import train_rows

MOST_SEEDS = 100
IMAGES = 1_200
ABOUT_THE_DATA = (
    "The pictures and their captions are generated from a seed, not photographs or people's "
    "words. The scores come from the models trained on them here."
)


def train(
    data: StrPath,
    out: StrPath,
    *,
    preset: str | None = None,
    config: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    images: StrPath | None = None,
    device: str = "auto",
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
) -> Path:
    """Train one captioner into the model folder ``out``. Called again, it goes on."""
    recipe = Recipe.load(preset, config, settings)
    dataset = read_dataset(data, Reading(id_field, reference_field, encoding=encoding))
    with opened_job(dataset, Path(out), recipe, images, device) as job:
        _, curve = job.train("model", job.data.config, Path(out))
        distributed.on_first(lambda: write_card(Path(out), job, job.data.config, curve))
    return Path(out)


def run(
    data: StrPath,
    out: StrPath,
    *,
    preset: str | None = None,
    config: StrPath | None = None,
    settings: Mapping[str, object] | None = None,
    images: StrPath | None = None,
    device: str = "auto",
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
    seeds: int = 1,
) -> Scores:
    """Train and compare the two captioners in the folder ``out``. Called again, it goes on.

    ``settings`` change the preset or config file, as in ``{"dcr.alpha_r": 0.3}``. With several
    ``seeds``, each captioner is trained that many times, and the scores are the means.
    """
    _check_seeds(seeds)
    recipe = Recipe.load(preset, config, settings)
    dataset = read_dataset(data, Reading(id_field, reference_field, encoding=encoding))
    with opened_job(dataset, Path(out), recipe, images, device) as job:
        return compare(job, Path(out), seeds=seeds)


def sweep(
    data: StrPath,
    out: StrPath,
    *,
    table: StrPath,
    seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    images: StrPath | None = None,
    device: str = "auto",
    id_field: str | None = None,
    reference_field: str | None = None,
    encoding: str | None = None,
) -> Scores:
    """Train each row of a table in the folder ``out``, and score all. Called again, it goes on.

    ``table`` is a TOML file, or a paper's table such as "dcr-2". ``settings`` change its base.
    """
    _check_seeds(seeds)
    plan = Table.load(table, settings)
    dataset = read_dataset(data, Reading(id_field, reference_field, encoding=encoding))
    with opened_job(dataset, Path(out), plan.base, images, device) as job:
        return train_rows(job, plan, Path(out), seeds)


def demo(out: StrPath = "runs/demo", *, device: str = "auto") -> Scores:
    """Draw a dataset into ``out``, and `run` on it with nothing to download."""
    out, data = Path(out), Path(out, "still-lifes")
    with claimed(out):
        progress.note(f"Generating {IMAGES:,} still lifes and their captions in {out}.")
        distributed.on_first(lambda: write_scenes(data, IMAGES))
    with opened_job(read_dataset(data), out, Recipe.load("demo"), None, device) as job:
        return compare(job, out, notes=[ABOUT_THE_DATA], author="reference")


def _check_seeds(seeds: int) -> None:
    if type(seeds) is not int or not 1 <= seeds <= MOST_SEEDS:
        raise ConfigError(
            f"--seeds is how many times to train, from 1 to {MOST_SEEDS}, not {seeds!r}. "
            "To choose the first seed, use --set seed=N."
        )
