"""One captioner that `train` or `run` made from the start, or an ensemble of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tellapart.captioning.folder import Folder
from tellapart.captioning.options import CaptionOptions
from tellapart.core.errors import ConfigError
from tellapart.models.beams import BeamSpeaker
from tellapart.models.captioners.base import WordCaptioner
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.features.encoders import IMPORTED
from tellapart.models.features.images import Features, encode_images
from tellapart.models.features.imported import import_features
from tellapart.models.listeners.base import JointSpace
from tellapart.models.listeners.look_alikes import LookAlikes


@dataclass(frozen=True)
class TrainedModels:
    models: Sequence[TrainedModel]
    options: CaptionOptions

    def __post_init__(self) -> None:
        kind = "a model that was not pretrained"
        self.options.refuse(kind, "prompt", "max_words", "style", "context", "language")
        if not self.options.checker:
            self.options.refuse(kind, "max_side", "precision")
        if all(model.encoder.name != IMPORTED for model in self.models):
            self.options.refuse("a model that reads the images themselves", "features")

    def opened_on(self, folder: Folder) -> tuple[BeamSpeaker, JointSpace, LookAlikes]:
        encoded = [self._features(model, folder) for model in self.models]
        first = self.models[0]
        listener, features = (
            (folder.listener, folder.features)
            if self.options.listener or not first.listener
            else (first.listener, encoded[0])
        )
        images = [image for image in features.keys if all(image in one.keys for one in encoded)]
        speaker = BeamSpeaker(self.models, encoded, self.options.beam or first.config.decoding.beam)
        return speaker, listener, LookAlikes(images, listener.embed_images(features.select(images)))

    def _features(self, model: TrainedModel, folder: Folder) -> Features:
        if model.encoder.name != IMPORTED:
            return encode_images(folder.paths, model.encoder, folder.device)
        if (path := self.options.features) is None:
            raise ConfigError(
                f"This model was trained on the features in {model.config.features.file}, and "
                "cannot read pixels. Name these images' features with --features."
            )
        matched_by = model.encoder.preprocessing.get("matched_by")
        features = import_features(Path(path), folder.dataset.examples, folder.device, matched_by)
        assert isinstance(model.captioner, WordCaptioner)
        width, needed = features.batch([0]).pooled.shape[-1], model.captioner.sizes.pooled
        if width != needed:
            raise ConfigError(
                f"The features in {path} are {width} wide, and the model needs {needed}."
            )
        return features
