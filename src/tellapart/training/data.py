"""From a dataset as it was downloaded to what every model trained on it shares."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import torch

from tellapart.core.config.recipe import Recipe
from tellapart.core.config.schema import Config
from tellapart.core.errors import DataError, name_some, warn
from tellapart.core.storage import StrPath, cache_folder
from tellapart.data import Dataset, Example, ensure_splits
from tellapart.models.features.datasets import with_features, with_images
from tellapart.models.features.images import Features
from tellapart.models.listeners.base import Listener, listener_named
from tellapart.text.codec import Codec
from tellapart.text.tokenizer import tokenize, tokenize_all
from tellapart.text.vocabulary import Vocabulary
from tellapart.training.listener import Kind, train_listener
from tellapart.training.objectives.corpus import Corpus

FEWEST_TRAINING_IMAGES = 20


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset  # every image has captions and features, and there is a train split
    features: Features
    config: Config
    words: list[str] | None = None  # the vocabulary, if a run has begun with one
    doubts_words: bool = False  # it has, but did not store it

    @cached_property
    def corpus(self) -> Corpus:
        captions = [tokenize_all(e.captions) for e in self.dataset.split("train").examples]
        sentences = (sentence for own in captions for sentence in own)
        vocabulary = Vocabulary.from_sentences(sentences, self.config.text.min_count)
        vocabulary = Vocabulary(self.words) if self.words else vocabulary
        return Corpus(captions, vocabulary, self.config.text.max_words)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any caption, image, split or encoder."""
        content = [
            (e.id, e.split, e.captions, self.features.keys[e.id]) for e in self.dataset.examples
        ]
        return digest(content, *self.features.encoder.identity)

    def with_config(self, config: Config) -> "TrainingData":
        if config.text != self.config.text:
            return replace(self, config=config, words=None)
        changed = replace(self, config=config)
        vars(changed)["corpus"] = self.corpus  # on COCO, each copy would take 2 GB
        return changed

    def listener(self, seed: int | None = None) -> Listener:
        """The one that ``listener.kind`` names."""
        return self.trained(listener_named(self.config.listener.kind), seed)

    # Not cached here: every process must take the same way through it.
    def trained(self, kind: type[Kind], seed: int | None = None) -> Kind:
        """A listener trained on the train split, and kept in the cache."""
        seed = self.config.seed if seed is None else seed
        key = digest(self.listener_key(seed), self.corpus.vocabulary.words)
        path = cache_folder() / "listeners" / f"{kind.name}-{key}.safetensors"
        settings, features = self.config.listener, self.features_of("train")
        return train_listener(kind, settings, seed, self.corpus, features, path)

    def listener_key(self, seed: int) -> str:
        settings = self.config.listener.model_dump(exclude_defaults=True)
        return digest(self.fingerprint, seed, settings, self.config.text.min_count)

    def corpus_for(self, codec: Codec) -> Corpus:
        texts = [text for e in self.dataset.split("train").examples for text in e.captions]
        return self.corpus.spelled_by(codec, texts)

    def features_of(self, split: str) -> Features:
        return self.features.select(self.dataset.split(split).ids)


def digest(*content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def captioned(dataset: Dataset, images: StrPath | None, config: Config) -> Dataset:
    """The images that have a file and a caption with words in it."""
    dataset = with_images(dataset, images, config.features)
    examples = [
        replace(example, captions=tuple(filter(tokenize, example.captions)))
        for example in dataset.examples
    ]
    if not any(example.captions for example in examples):
        raise DataError(f"{dataset.source} lists images but no captions to train on.")
    if wordless := [example.id for example in examples if not example.captions]:
        warn(f"{dataset.source}: images without a caption are skipped: {name_some(wordless)}.")
    return replace(dataset, examples=tuple(example for example in examples if example.captions))


def prepare(dataset: Dataset, recipe: Recipe, device: torch.device) -> TrainingData:
    """Split the dataset, encode its images, and fit the recipe to its size."""
    config = recipe.config()
    dataset = ensure_splits(dataset, config.seed)
    _check_size(dataset, config)  # before the long wait for features, and again after it
    dataset, features = with_features(dataset, config, device)
    _check_size(dataset, config)
    _warn_of_leaks(dataset, features)
    train = dataset.split("train").examples
    lengths = [len(words) for example in train for words in tokenize_all(example.captions)]
    data = TrainingData(dataset, features, recipe.fitted_to(len(train), lengths))
    if not data.corpus.vocabulary.words:
        raise DataError(
            f"No word occurs {data.config.text.min_count} times in the training captions of "
            f"{dataset.source}. Lower text.min_count."
        )
    return data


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
