"""Judges: models that score every caption against every image, for the retrieval metrics."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tellapart.core.config.schema import FeaturesConfig
from tellapart.data import Dataset
from tellapart.models.captioners.folder import TrainedModel, find_model_folder
from tellapart.models.decoding.likelihood import log_likelihoods
from tellapart.models.devices import choose_device
from tellapart.models.features.datasets import features_of_all
from tellapart.models.features.encoders import IMPORTED
from tellapart.models.features.images import Features
from tellapart.models.features.imported import import_features
from tellapart.models.listeners.base import JointSpace, warn_of_cuts
from tellapart.models.listeners.clip import ClipLike
from tellapart.text.vocabulary import END

MOST_TOKENS = 256  # a likelihood costs a pass over the caption for each image


class ListenerJudge:
    def __init__(self, name: str, listener: JointSpace, features: Features) -> None:
        self.name = name
        self.is_clip = isinstance(listener, ClipLike) and listener.is_clip
        self._listener = listener
        self._images = listener.embed_images(features)

    def scores(self, captions: Sequence[str]) -> NDArray[np.float32]:
        """Cosines, (captions, images)."""
        return (self._listener.embed_captions(captions) @ self._images.T).cpu().numpy()

    def image_vectors(self) -> NDArray[np.float32]:
        return self._images.cpu().numpy()


class LikelihoodJudge:
    """CS-GD's self-retrieval: a captioner's own log p(caption | image)."""

    is_clip = False

    def __init__(self, name: str, model: TrainedModel, features: Features) -> None:
        self.name = name
        self._model = model
        self._features = features

    def scores(self, captions: Sequence[str]) -> NDArray[np.float32]:
        whole = [self._model.codec.encode(text, sys.maxsize)[:-1] for text in captions]
        warn_of_cuts(f"The judge {self.name}", map(len, whole), MOST_TOKENS, "tokens")
        encoded = [[*tokens[:MOST_TOKENS], END] for tokens in whole]
        return log_likelihoods(self._model.captioner, self._features, encoded).numpy()


def open_judge(
    name: str,
    dataset: Dataset,
    device: str = "auto",
    grid: int = FeaturesConfig().grid,
    precision: str = "auto",
) -> ListenerJudge | LikelihoodJudge:
    """A CLIP-like model by hub id or folder, or one of our captioners by its folder."""
    where = choose_device(device)
    if find_model_folder(Path(name)):
        model = TrainedModel.load(Path(name), where)
        if model.encoder.name == IMPORTED:
            features = import_features(Path(model.config.features.file), dataset.examples, where)
        else:
            features = features_of_all(dataset, model.encoder, where)
        return LikelihoodJudge(f"likelihood({Path(name).resolve().name})", model, features)
    exact = precision.replace("auto", "float32")  # a score must be the same on every machine
    listener = ClipLike(name, grid, where, exact)
    return ListenerJudge(name, listener, features_of_all(dataset, listener.encoder, where, exact))
