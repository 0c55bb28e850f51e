"""From the names that `caption` is given to a speaker and a listener."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from tellapart.captioners.base import WordCaptioner
from tellapart.captioners.folder import TrainedModel, find_model_folder
from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.speakers import Speaker
from tellapart.captioning.speakers.prompted import GenerateSpeaker, StepwiseSpeaker
from tellapart.captioning.speakers.trained import BeamSpeaker
from tellapart.config import PROMPT, SIGLIP
from tellapart.config.schema import FeaturesConfig
from tellapart.data import Dataset
from tellapart.errors import ConfigError, ModelError
from tellapart.features.datasets import image_paths
from tellapart.features.encoders import IMPORTED, EncoderSpec
from tellapart.features.images import Features, encode_images
from tellapart.features.imported import import_features
from tellapart.listeners.base import JointSpace
from tellapart.listeners.clip import ClipLike
from tellapart.pretrained.hub import Pretrained
from tellapart.pretrained.language import VisionLanguageModel, is_stepwise
from tellapart.storage import StrPath

DISTINCT = 0.5  # chosen on Flickr8k's validation split; see docs/captioning.md
MAX_WORDS, MOST_WORDS, WIDEST_BEAM = 25, 200, 100


@dataclass(frozen=True)
class SpeakerAndListener:
    """The models, ready for one folder. ``look_alikes`` holds the images that could be read."""

    speaker: Speaker
    listener: JointSpace
    look_alikes: LookAlikes


@dataclass(frozen=True)
class OwnModels:
    """One captioner that `train` or `run` made from the start, or an ensemble of them."""

    models: Sequence[TrainedModel]
    beam: int
    features: StrPath | None
    device: torch.device

    @property
    def distinct(self) -> float:
        return self.models[0].config.decoding.distinct

    def ready_for(self, dataset: Dataset, listener_name: str | None) -> SpeakerAndListener:
        encoded = [self._features(model, dataset) for model in self.models]
        own = self.models[0].listener
        listener, features = (
            clip_like(listener_name, dataset, self.device)
            if listener_name or not own
            else (own, encoded[0])
        )
        images = [image for image in features.keys if all(image in one.keys for one in encoded)]
        look_alikes = LookAlikes(images, listener.embed_images(features.select(images)))
        return SpeakerAndListener(
            BeamSpeaker(self.models, encoded, self.beam), listener, look_alikes
        )

    def _features(self, model: TrainedModel, dataset: Dataset) -> Features:
        if model.encoder.name != IMPORTED:
            return encode_images(image_paths(dataset), model.encoder, self.device)
        if self.features is None:
            raise ConfigError(
                f"This model was trained on the features in {model.config.features.file}, and "
                "cannot read pixels. Name these images' features with --features."
            )
        features = import_features(Path(self.features), dataset.examples, self.device)
        assert isinstance(model.captioner, WordCaptioner)
        width, needed = features.batch([0]).pooled.shape[-1], model.captioner.sizes.pooled
        if width != needed:
            raise ConfigError(
                f"The features in {self.features} are {width} wide, and the model needs {needed}."
            )
        return features


@dataclass(frozen=True)
class PretrainedModel:
    """A vision-language model, as it was published or with the adapter of a `train`."""

    source: Pretrained
    adapted: PretrainedCaptioner | None
    prompt: str
    max_words: int
    device: torch.device

    distinct = DISTINCT

    def ready_for(self, dataset: Dataset, listener_name: str | None) -> SpeakerAndListener:
        listener, features = clip_like(listener_name, dataset, self.device)
        look_alikes = LookAlikes(list(features.keys), listener.embed_images(features))
        pretrained = VisionLanguageModel(self.source, self.device)
        job = self._weights, self.prompt, self.max_words, image_paths(dataset), features.keys
        if not is_stepwise(self.source):
            return SpeakerAndListener(GenerateSpeaker(*job, pretrained), listener, look_alikes)
        speaker = StepwiseSpeaker(
            *job,
            EncoderSpec.of(self.source),
            self.device,
            lambda: self.adapted or PretrainedCaptioner(pretrained, self.prompt),
        )
        return SpeakerAndListener(speaker, listener, look_alikes)

    @property
    def _weights(self) -> str:
        digest = hashlib.sha256(self.source.revision.encode())
        for weight in self.adapted.weights().values() if self.adapted else ():
            digest.update(weight.cpu().numpy().tobytes())
        return digest.hexdigest()


def clip_like(
    name: str | None, dataset: Dataset, device: torch.device
) -> tuple[JointSpace, Features]:
    listener = ClipLike(name or SIGLIP, FeaturesConfig().grid, device)
    return listener, encode_images(image_paths(dataset), listener.encoder, device)


def open_models(
    names: Sequence[str],
    device: torch.device,
    *,
    prompt: str | None,
    max_words: int | None,
    beam: int | None,
    features: StrPath | None,
) -> OwnModels | PretrainedModel:
    if beam is not None and not 1 <= beam <= WIDEST_BEAM:
        raise ConfigError(f"The beam must be from 1 to {WIDEST_BEAM}, not {beam}.")
    if max_words is not None and not 1 <= max_words <= MOST_WORDS:
        raise ConfigError(f"--max-words must be from 1 to {MOST_WORDS}, not {max_words}.")
    models = [TrainedModel.load(Path(name), device) for name in names if _is_ours(Path(name))]
    if len(models) == len(names) and all(
        isinstance(model.captioner, WordCaptioner) for model in models
    ):
        _refuse("a model that was not pretrained", prompt=prompt, max_words=max_words)
        if all(model.encoder.name != IMPORTED for model in models):
            _refuse("a model that reads the images themselves", features=features)
        return OwnModels(models, beam or models[0].config.decoding.beam, features, device)
    if len(names) > 1:
        raise ConfigError("A pretrained model cannot be part of an ensemble. Give one --model.")
    _refuse("a pretrained model", beam=beam, features=features)
    words = max_words or MAX_WORDS
    if not models:
        return PretrainedModel(_language_model(names[0]), None, prompt or PROMPT, words, device)
    _refuse("a fine-tuned model, which keeps the prompt that it was trained on", prompt=prompt)
    (tuned,) = models
    assert isinstance(tuned.captioner, PretrainedCaptioner)
    prompt = tuned.config.model.prompt
    return PretrainedModel(tuned.encoder.source, tuned.captioner, prompt, words, device)


def _is_ours(path: Path) -> bool:
    is_unfinished = path.is_dir() and not (path / "config.json").exists()
    return is_unfinished or find_model_folder(path) is not None


def _language_model(name: str) -> Pretrained:
    source = Pretrained.find(name)
    if not source.writes_text():
        raise ModelError(
            f"{name} cannot write captions: to transformers it is no image-text-to-text model. "
            "Leave --model out to use the default."
        )
    return source


def _refuse(model: str, **options: object) -> None:
    for option in (option for option, value in options.items() if value is not None):
        raise ConfigError(f"--{option.replace('_', '-')} does not apply to {model}. Leave it out.")
