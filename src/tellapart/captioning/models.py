"""From the names that `caption` is given to models that caption a folder."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from tellapart.captioning.backends.generating import GeneratingModel
from tellapart.captioning.backends.prefix_cached import PrefixCachedModel
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.backends.served import Function
from tellapart.captioning.backends.trained import BeamSpeaker
from tellapart.captioning.backends.vision import CachedTower
from tellapart.captioning.checks import AT_ITS_WORD, Checker, thresholds_for
from tellapart.captioning.drafts import Drafter
from tellapart.captioning.look_alikes import LookAlikes
from tellapart.captioning.options import MAX_SIDE, CaptionOptions
from tellapart.captioning.prompted import PromptedCaptioner, audit_claims
from tellapart.captioning.rerank import audit, distinctive_captions
from tellapart.captioning.serving import AUDITED, less_failures, requests_an_image, service
from tellapart.captioning.styles import Style, style_named
from tellapart.captioning.translating import translated
from tellapart.captioning.verdicts import Captions
from tellapart.core.config import PROMPT, SIGLIP
from tellapart.core.config.schema import FeaturesConfig
from tellapart.core.errors import ConfigError, warn
from tellapart.data import Dataset
from tellapart.models.captioners.base import WordCaptioner
from tellapart.models.captioners.folder import TrainedModel, find_model_folder
from tellapart.models.captioners.pretrained import LoraCaptioner
from tellapart.models.devices import resolve_precision
from tellapart.models.features.datasets import image_paths
from tellapart.models.features.encoders import IMPORTED
from tellapart.models.features.images import Features, encode_images
from tellapart.models.features.imported import import_features
from tellapart.models.listeners.base import JointSpace
from tellapart.models.listeners.clip import ClipLike
from tellapart.models.pretrained.families import check_writes_captions
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import (
    VisionLanguageModel,
    captioning_precision,
    is_prefix_cached,
)

DISTINCT = 0.5

Texts = Mapping[str, str]  # by image
Model = str | Function


@dataclass(frozen=True)
class OwnModels:
    """One captioner that `train` or `run` made from the start, or an ensemble of them."""

    models: Sequence[TrainedModel]
    options: CaptionOptions
    device: torch.device

    def caption(self, dataset: Dataset, given: Texts, known: Texts) -> tuple[Captions, LookAlikes]:
        encoded = [self._features(model, dataset) for model in self.models]
        own, name = self.models[0].listener, self.options.listener
        listener, features = (
            _clip_like(name, dataset, self.device) if name or not own else (own, encoded[0])
        )
        images = [image for image in features.keys if all(image in one.keys for one in encoded)]
        look_alikes = LookAlikes(images, listener.embed_images(features.select(images)))
        decoding, distinct = self.models[0].config.decoding, self.options.distinct
        speaker = BeamSpeaker(self.models, encoded, self.options.beam or decoding.beam)
        distinct = decoding.distinct if distinct is None else distinct
        captions = distinctive_captions(
            speaker, listener, look_alikes, distinct, given, decoding.rivals
        )
        return captions, look_alikes

    def _features(self, model: TrainedModel, dataset: Dataset) -> Features:
        if model.encoder.name != IMPORTED:
            return encode_images(image_paths(dataset), model.encoder, self.device)
        if (path := self.options.features) is None:
            raise ConfigError(
                f"This model was trained on the features in {model.config.features.file}, and "
                "cannot read pixels. Name these images' features with --features."
            )
        matched_by = model.encoder.preprocessing.get("matched_by")
        features = import_features(Path(path), dataset.examples, self.device, matched_by)
        assert isinstance(model.captioner, WordCaptioner)
        width, needed = features.batch([0]).pooled.shape[-1], model.captioner.sizes.pooled
        if width != needed:
            raise ConfigError(
                f"The features in {path} are {width} wide, and the model needs {needed}."
            )
        return features


@dataclass(frozen=True)
class LocalPipeline:
    """A vision-language model, as it was published or with the adapter of a `train`."""

    source: ModelRef
    adapted: LoraCaptioner | None
    options: CaptionOptions
    device: torch.device

    def __post_init__(self) -> None:
        if is_prefix_cached(self.source):
            self.options.refuse("a model that scales each picture to one size", "max_side")

    def caption(self, dataset: Dataset, given: Texts, known: Texts) -> tuple[Captions, LookAlikes]:
        """``given`` are captions to keep, and ``known`` is what the user says of the images."""
        options, style = self.options, style_named(self.options.style or "sentence")
        listener, features = _clip_like(options.listener, dataset, self.device)
        look_alikes = LookAlikes(list(features.keys), listener.embed_images(features))
        writer, checker = self._writer_and_checker(dataset, features)
        checker = replace(checker, known=known)
        if known and not writer.model.follows_prompts:
            raise ConfigError(f"{self.source.name} takes no instructions, and so no --context.")
        if options.other_language and not checker.replies.model.follows_prompts:
            raise ConfigError(f"{self.source.name} takes no instructions, and so no --language.")
        captions = _prompted(writer, checker, listener, look_alikes, style, options, given)
        if language := options.other_language:
            captions = translated(captions, checker.replies, language, options.max_words, given)
        return captions, look_alikes

    def audit(self, dataset: Dataset, given: Texts) -> tuple[Captions, LookAlikes]:
        listener, features, look_alikes, given = _heard(self.options, dataset, given, self.device)
        _, checker = self._writer_and_checker(dataset, features)
        if not checker.replies.model.follows_prompts:
            warn(f"{self.source.name} answers no questions, so no claim is checked.")
            return audit(listener, look_alikes, given), look_alikes
        return audit_claims(checker, listener, look_alikes, given), look_alikes

    def _writer_and_checker(self, dataset: Dataset, features: Features) -> tuple[Replies, Checker]:
        """An adapter has learnt to caption, and may have forgotten how to answer."""
        paths, keys, prompt = image_paths(dataset), features.keys, self.options.prompt
        base, is_on_gpu = self._opened(None), self.device.type != "cpu"
        if self.adapted or base.answers_in_batches:
            writing = self._opened(self.adapted) if self.adapted else base
            tower = CachedTower(writing, paths, keys)

            def stepwise(model: VisionLanguageModel, adapted: LoraCaptioner | None) -> Replies:
                speaker = PrefixCachedModel(model, tower, keys, prompt or PROMPT)
                return Replies(speaker, _weights_of(model, adapted), keys, is_on_gpu)

            answers = stepwise(base, None)
            writer = stepwise(writing, self.adapted) if self.adapted else answers
        else:
            model = GeneratingModel(base, paths, keys, self.options.max_side or MAX_SIDE, prompt)
            writer = answers = Replies(model, model.identity, keys, is_on_gpu)
        return writer, Checker(answers, thresholds_for(self.source.name))

    def _opened(self, adapted: LoraCaptioner | None) -> VisionLanguageModel:
        precision = captioning_precision(self.source, self.options.precision or "auto", self.device)
        pretrained = VisionLanguageModel(self.source, self.device, precision)
        if adapted:
            pretrained.model = adapted.eval().model
        return pretrained


def _weights_of(pretrained: VisionLanguageModel, adapted: LoraCaptioner | None) -> str:
    weights = hashlib.sha256(f"{pretrained.source.revision} {pretrained.precision}".encode())
    for weight in adapted.weights().values() if adapted else ():
        weights.update(weight.cpu().numpy().tobytes())
    return weights.hexdigest()


@dataclass(frozen=True)
class OutsideModel:
    """A chat server's model, by the name that it has there, or the user's function."""

    model: Model
    options: CaptionOptions
    device: torch.device

    def caption(self, dataset: Dataset, given: Texts, known: Texts) -> tuple[Captions, LookAlikes]:
        options, style = self.options, style_named(self.options.style or "sentence")
        with service(self.model, options) as served:
            listener, features = _clip_like(options.listener, dataset, self.device)
            look_alikes = LookAlikes(list(features.keys), listener.embed_images(features))
            each = requests_an_image(options)
            work = {image: each for image in look_alikes.copies if image not in given}
            replies, model = served.replies(image_paths(dataset), features.keys, work)
            checker = Checker(replies, AT_ITS_WORD, known)
            captions = _prompted(replies, checker, listener, look_alikes, style, options, given)
            captions = less_failures(captions, model, look_alikes.first_of, given)
            if language := options.other_language:
                most = options.max_words
                captions = translated(captions, replies, language, most, given, model.failed)
                captions = less_failures(captions, model, {}, given)
        return captions, look_alikes

    def audit(self, dataset: Dataset, given: Texts) -> tuple[Captions, LookAlikes]:
        options = self.options
        with service(self.model, options) as served:
            listener, features, look_alikes, given = _heard(options, dataset, given, self.device)
            work = dict.fromkeys(given, AUDITED)
            replies, model = served.replies(image_paths(dataset), features.keys, work)
            captions = audit_claims(Checker(replies, AT_ITS_WORD), listener, look_alikes, given)
            return less_failures(captions, model, {}, ()), look_alikes


def _prompted(
    writer: Replies,
    checker: Checker,
    listener: JointSpace,
    look_alikes: LookAlikes,
    style: Style,
    options: CaptionOptions,
    given: Texts,
) -> Captions:
    max_words = options.max_words or style.max_words
    drafter = Drafter(
        writer,
        [options.prompt] if options.prompt else style.prompts,
        style.draft_words(max_words),
        checker.known,
    )
    captioner = PromptedCaptioner(drafter, checker, listener, look_alikes, style, max_words)
    return captioner.captions(DISTINCT if options.distinct is None else options.distinct, given)


def open_models(
    named: Sequence[Model], options: CaptionOptions, device: torch.device
) -> OwnModels | LocalPipeline | OutsideModel:
    names = [name for name in named if not callable(name)]
    if options.endpoint is not None or len(names) < len(named):
        return _outside_model(named, options, device)
    options.refuse("a model that runs here, with no --endpoint", "concurrency", "timeout")
    models = [TrainedModel.load(Path(name), device) for name in names if _is_ours(Path(name))]
    if len(models) == len(names) and all(
        isinstance(model.captioner, WordCaptioner) for model in models
    ):
        options.refuse("a model that was not pretrained", "prompt", "max_words", "style", "context")
        options.refuse("a model that was not pretrained", "language", "max_side", "precision")
        if all(model.encoder.name != IMPORTED for model in models):
            options.refuse("a model that reads the images themselves", "features")
        return OwnModels(models, options, device)
    if len(names) > 1:
        raise ConfigError("A pretrained model cannot be part of an ensemble. Give one --model.")
    options.refuse("a pretrained model", "beam", "features")
    if not models:
        return LocalPipeline(_language_model(names[0]), None, options, device)
    options.refuse("a fine-tuned model, which runs as it was trained", "prompt", "precision")
    (tuned,) = models
    assert isinstance(tuned.captioner, LoraCaptioner)
    precision = resolve_precision(tuned.config.precision, device)
    options = replace(options, prompt=tuned.config.model.prompt, precision=precision)
    return LocalPipeline(tuned.encoder.source, tuned.captioner, options, device)


def _outside_model(
    named: Sequence[Model], options: CaptionOptions, device: torch.device
) -> OutsideModel:
    model, *others = named
    if others:
        raise ConfigError("A server or a function cannot be part of an ensemble. Give one --model.")
    options.refuse("a server or a function", "beam", "features", "precision")
    if callable(model):
        options.refuse("a function", "endpoint", "timeout")
    return OutsideModel(model, options, device)


def audit_folder(
    dataset: Dataset,
    given: Texts,
    model: Model | None,
    options: CaptionOptions,
    device: torch.device,
) -> tuple[Captions, LookAlikes]:
    """Verdicts on captions that exist. Without a ``model``, the listener's alone."""
    if model is None:
        options.refuse("--no-claims, which asks no model", "endpoint")
        listener, _, look_alikes, given = _heard(options, dataset, given, device)
        return audit(listener, look_alikes, given), look_alikes
    checker = open_models([model], options, device)
    if isinstance(checker, OwnModels):
        raise ConfigError(
            f"{model} was not pretrained, and cannot check claims. Leave --model out."
        )
    return checker.audit(dataset, given)


def _heard(
    options: CaptionOptions, dataset: Dataset, given: Texts, device: torch.device
) -> tuple[JointSpace, Features, LookAlikes, Texts]:
    listener, features = _clip_like(options.listener, dataset, device)
    look_alikes = LookAlikes(list(features.keys), listener.embed_images(features))
    readable = {image: given[image] for image in look_alikes.images if given.get(image)}
    return listener, features, look_alikes, readable


def _clip_like(
    name: str | None, dataset: Dataset, device: torch.device
) -> tuple[JointSpace, Features]:
    listener = ClipLike(name or SIGLIP, FeaturesConfig().grid, device)
    return listener, encode_images(image_paths(dataset), listener.encoder, device)


def _is_ours(path: Path) -> bool:
    is_unfinished = path.is_dir() and not (path / "config.json").exists()
    return is_unfinished or find_model_folder(path) is not None


def _language_model(name: str) -> ModelRef:
    source = ModelRef.find(name)
    check_writes_captions(source)
    return source
