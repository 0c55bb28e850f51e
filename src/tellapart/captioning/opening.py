"""Opens a job's models, and puts them together as its pipeline or its judge."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch

from tellapart.captioning.backends.local import LocalModel
from tellapart.captioning.backends.replies import Replies
from tellapart.captioning.backends.selection import Model, open_backend
from tellapart.captioning.backends.service import Service
from tellapart.captioning.backends.trained import TrainedModels
from tellapart.captioning.candidates import Writer
from tellapart.captioning.checks import Checker, calibrated, probability
from tellapart.captioning.folder import Folder
from tellapart.captioning.judging import Judge
from tellapart.captioning.options import CaptionOptions
from tellapart.captioning.pipeline import Pipeline, Texts
from tellapart.captioning.styles import style_named
from tellapart.captioning.translating import translated
from tellapart.captioning.verdicts import Captions
from tellapart.core.config import CAPTION_MODEL, CHECKER
from tellapart.core.errors import ConfigError, DataError, ModelError, name_some
from tellapart.data import Dataset
from tellapart.models.devices import choose_device
from tellapart.models.features.datasets import image_paths
from tellapart.models.features.images import image_keys
from tellapart.models.listeners.look_alikes import LookAlikes
from tellapart.models.pretrained.hub import ModelRef

DISTINCT = 0.5


def caption_folder(
    dataset: Dataset,
    models: Sequence[Model],
    options: CaptionOptions,
    device: torch.device,
    given: Texts,
    known: Texts,
    on_lot: Callable[[Texts], object] = len,
) -> tuple[Captions, LookAlikes]:
    """``given`` are captions to keep, and ``known`` is what the user says of the images."""
    uncaptioned = [image for image in dataset.ids if image not in given]
    folder = Folder(_limited(dataset, uncaptioned, options.limit), options, device)
    with open_backend(models, options, device) as backend:
        if isinstance(backend, TrainedModels):
            pipeline = _trained_pipeline(backend, folder)
        else:
            pipeline = _prompted_pipeline(backend, folder, given, known)
        captions, look_alikes = pipeline.captions(given, on_lot), pipeline.judge.look_alikes
    folder.note_losses(captions, look_alikes.images)
    return captions, look_alikes


def check_folder(
    dataset: Dataset,
    given: Texts,
    model: Model | None,
    options: CaptionOptions,
    device: torch.device,
) -> tuple[Captions, LookAlikes]:
    """Verdicts on captions that exist. Without a ``model``, the listener's alone."""
    captioned = [image for image in dataset.ids if given.get(image)]
    folder = Folder(_limited(dataset, captioned, options.limit), options, device)

    def checked(checker: Checker | None) -> Captions:
        texts = {image: given[image] for image in folder.look_alikes.images if given.get(image)}
        verdicts = Judge(folder.listener, folder.look_alikes, checker).verdicts(texts, texts)
        left = [image for image in texts if image not in folder.failures]
        captions = Captions.of({i: [texts[i]] for i in left}, {i: verdicts[i] for i in left})
        folder.note_losses(captions, texts)
        return captions

    if model is None:
        options.refuse("--no-claims, which asks no model", "endpoint", "checker")
        return checked(None), folder.look_alikes
    with open_backend([model], options, device) as backend:
        if isinstance(backend, TrainedModels):
            raise ConfigError(f"{model} was not pretrained, and cannot check. Leave --model out.")
        return checked(_auditor(backend, folder, captioned)), folder.look_alikes


def open_reviewer(dataset: Dataset, options: CaptionOptions, device: torch.device) -> Judge:
    folder = Folder(dataset, options, device)
    checker = _auditor(LocalModel(ModelRef.find(CAPTION_MODEL), options, device), folder, [])
    return Judge(folder.listener, folder.look_alikes, checker)


def sentence_confidences(
    dataset: Dataset, device: str, captions: Sequence[str]
) -> list[list[float]]:
    """By the checker alone, for a caption of each image. A metric must not charge for length."""
    paths = image_paths(dataset)
    model = LocalModel(ModelRef.find(CHECKER), CaptionOptions(), choose_device(device))
    if lost := set(paths) - set(keys := image_keys(paths)):
        raise DataError(f"Cannot read {name_some(sorted(lost))}.")
    checker = Checker(model.replies(paths, keys))
    said = {i: checker.statements(i, text) for i, text in zip(dataset.ids, captions, strict=True)}
    odds = checker.second_opinion((image, one) for image, own in said.items() for one in own)
    return [[probability(calibrated(odds[i, one])) for one in own] for i, own in said.items()]


def _limited(dataset: Dataset, images: Sequence[str], limit: int | None) -> Dataset:
    if not (limit and images):
        return dataset
    tried = set(images[:limit])
    return replace(dataset, examples=tuple(one for one in dataset.examples if one.id in tried))


def _trained_pipeline(backend: TrainedModels, folder: Folder) -> Pipeline:
    """It is checked only on request, so that its captions are those that `run` scored."""
    options, recipe = backend.options, backend.models[0].config
    checker = Checker(_second_opinion(options, folder)) if options.checker else None
    speaker, listener, look_alikes = backend.opened_on(folder)
    distinct = recipe.decoding.distinct if options.distinct is None else options.distinct
    return Pipeline(speaker, Judge(listener, look_alikes, checker), distinct)


def _prompted_pipeline(
    backend: LocalModel | Service, folder: Folder, given: Texts, known: Texts
) -> Pipeline:
    options, language = backend.options, backend.options.other_language
    style = style_named(options.style or "sentence").with_prompt(options.prompt)
    distinct = DISTINCT if options.distinct is None else options.distinct
    instructions = {"context": known, "language": language, "style tags": style.is_tags}
    for name in filter(instructions.get, instructions):
        if isinstance(backend, LocalModel) and backend.pretrained.captioning:
            raise ConfigError(f"{backend.source.name} takes no instructions, and so no --{name}.")
    is_checked = bool(distinct or options.checker)
    second = _second_opinion(options, folder) if is_checked and not _is_checker(backend) else None
    if is_served := isinstance(backend, Service):
        each = (2 if style.prompts and style.parts and distinct else 1) + bool(language)
        wanted = [image for image in folder.look_alikes.copies if image not in given]
        writing = answering = backend.replies(folder, dict.fromkeys(wanted, each))
    else:
        writing = backend.replies(folder.paths, folder.features.keys)
        answering = _answering(backend, folder, []) if backend.adapter else writing
    checker = None
    if is_checked:
        is_asked = second and not is_served and answering.model.answers
        checker = Checker(second or answering, answering if is_asked else None, known)
    max_words, most = options.max_words or style.max_words, options.max_characters
    writer = Writer(writing, style, max_words, most, known, distinct > 0, in_one_reply=is_served)
    pipeline = Pipeline(writer, Judge(folder.listener, folder.look_alikes, checker), distinct)
    if language:
        pipeline.translate = partial(translated, answering, language, options, folder.failures)
    return pipeline


def _auditor(backend: LocalModel | Service, folder: Folder, images: Sequence[str]) -> Checker:
    """The model that is named is asked beside the checker."""
    if _is_checker(backend):
        return Checker(_answering(backend, folder, images))
    second, named = _second_opinion(backend.options, folder), _answering(backend, folder, images)
    return Checker(second, named if named.model.answers else None)


def _is_checker(backend: LocalModel | Service) -> bool:
    return isinstance(backend, Service) and backend.options.checker == backend.model


def _answering(backend: LocalModel | Service, folder: Folder, images: Sequence[str]) -> Replies:
    if isinstance(backend, Service):
        return backend.replies(folder, dict.fromkeys(images, 1))
    return backend.base().replies(folder.paths, folder.features.keys)


def _second_opinion(options: CaptionOptions, folder: Folder) -> Replies:
    """It is found before any image is read, so that a wrong name costs no time."""
    name = options.checker or CHECKER
    try:
        model = LocalModel(ModelRef.find(name), replace(options, prompt=None), folder.device)
    except ModelError as error:
        raise ModelError(f"The checker cannot be used. {error}") from error
    if not (replies := model.replies(folder.paths, folder.features.keys)).model.answers:
        raise ModelError(f"{name} answers no questions, so it cannot be the checker.")
    return replies
