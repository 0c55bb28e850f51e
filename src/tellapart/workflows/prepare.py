"""From a dataset as it was downloaded to the materials of a training run."""

from dataclasses import replace

import torch

from tellapart.captioners.lora import import_peft
from tellapart.config import SMOLVLM
from tellapart.config.recipe import Recipe
from tellapart.config.schema import Config
from tellapart.data import Dataset, Example, ensure_splits, read_dataset
from tellapart.errors import ConfigError, DataError, name_some, warn
from tellapart.storage import StrPath
from tellapart.text.tokenizer import tokenize, tokenize_all
from tellapart.training.materials import Materials
from tellapart.vision.encoders import BUILTIN
from tellapart.vision.features import Features
from tellapart.vision.hub import Pretrained
from tellapart.vision.language import STEPWISE_FAMILIES, is_stepwise
from tellapart.workflows.features import with_features, with_images

FEWEST_TRAINING_IMAGES = 20


def check_model(config: Config) -> None:
    """What fine-tuning needs, checked before the wait for features."""
    if config.model.kind != "pretrained":
        return
    import_peft()
    name = config.features.encoder
    if config.features.file or name == BUILTIN or not is_stepwise(Pretrained.find(name)):
        raise ConfigError(
            'With model.kind = "pretrained", features.encoder names the model to fine-tune, of the '
            f"family {' or '.join(STEPWISE_FAMILIES)}, such as {SMOLVLM}. "
            f"{config.features.file or name} is not one."
        )


def read_captioned(data: StrPath, images: StrPath | None, config: Config) -> Dataset:
    """The images of ``data`` that have a file and a caption with words in it."""
    dataset = with_images(read_dataset(data), images, config.features)
    examples = [
        replace(example, captions=tuple(filter(tokenize, example.captions)))
        for example in dataset.examples
    ]
    if not any(example.captions for example in examples):
        raise DataError(f"{dataset.source} lists images but no captions to train on.")
    if wordless := [example.id for example in examples if not example.captions]:
        warn(f"{dataset.source}: images without a caption are skipped: {name_some(wordless)}.")
    return replace(dataset, examples=tuple(example for example in examples if example.captions))


def prepare(dataset: Dataset, recipe: Recipe, device: torch.device) -> Materials:
    """Split the dataset, encode its images, and fit the recipe to its size."""
    config = recipe.config()
    dataset = ensure_splits(dataset, config.seed)
    _check_size(dataset, config)  # before the long wait for features, and again after it
    dataset, features = with_features(dataset, config, device)
    _check_size(dataset, config)
    _warn_of_leaks(dataset, features)
    train = dataset.split("train").examples
    lengths = [len(words) for example in train for words in tokenize_all(example.captions)]
    materials = Materials(dataset, features, recipe.fitted_to(len(train), lengths))
    if not materials.corpus.vocabulary.words:
        raise DataError(
            f"No word occurs {materials.config.text.min_count} times in the training captions of "
            f"{dataset.source}. Lower text.min_count."
        )
    return materials


def _warn_of_leaks(dataset: Dataset, features: Features) -> None:
    """The readers catch one name in two splits; this catches one file under two names."""
    first_with: dict[str, Example] = {}
    leaks = []
    for example in (example for example in dataset.examples if example.split):
        first = first_with.setdefault(features.keys[example.id], example)
        if first.split != example.split:
            leaks.append(f"{first.id} ({first.split}) = {example.id} ({example.split})")
    if leaks:
        warn(f"{dataset.source}: identical images are in two splits: {name_some(leaks)}.")


def _check_size(dataset: Dataset, config: Config) -> None:
    held_out = config.evaluation.similar.k + 1
    train = max(FEWEST_TRAINING_IMAGES, config.similar.k + 1)
    needed = {"train": train, "val": held_out, "test": held_out}
    sizes = {split: sum(e.split == split for e in dataset.examples) for split in needed}
    if any(sizes[split] < needed[split] for split in needed):
        raise DataError(
            f"{dataset.source} is too small to train on: its usable images divide into "
            f"{sizes['train']} train, {sizes['val']} val and {sizes['test']} test, and at least "
            f"{train}, {held_out} and {held_out} are needed. Add images; a few hundred is a "
            "sensible start."
        )
