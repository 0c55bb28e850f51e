"""From the names that `caption` is given to the backend that they mean."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from tellapart.captioning.backends.local import LocalModel
from tellapart.captioning.backends.served import Function
from tellapart.captioning.backends.service import Service, service
from tellapart.captioning.backends.trained import TrainedModels
from tellapart.captioning.options import CaptionOptions
from tellapart.core.errors import ConfigError
from tellapart.models.captioners.folder import TrainedModel, find_model_folder
from tellapart.models.captioners.pretrained import LoraCaptioner
from tellapart.models.devices import resolve_precision
from tellapart.models.pretrained.families import check_writes_captions
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import is_prefix_cached

Model = str | Function


@contextmanager
def open_backend(
    named: Sequence[Model], options: CaptionOptions, device: torch.device
) -> Iterator[LocalModel | Service | TrainedModels]:
    names = [name for name in named if not callable(name)]
    if options.endpoint is None and len(names) == len(named):
        yield _local(names, options, device)
        return
    model, *others = named
    if others:
        raise ConfigError("A server or a function cannot be part of an ensemble. Give one --model.")
    options.refuse("a server or a function", "beam", "features")
    if callable(model):
        options.refuse("a function", "endpoint", "timeout", "request")
    with service(model, options) as served:
        yield served


def _local(
    names: Sequence[str], options: CaptionOptions, device: torch.device
) -> LocalModel | TrainedModels:
    options.refuse(
        "a model that runs here, with no --endpoint", "concurrency", "timeout", "request"
    )
    ours = [TrainedModel.load(Path(name), device) for name in names if _is_ours(Path(name))]
    adapters = [model.captioner for model in ours if isinstance(model.captioner, LoraCaptioner)]
    if len(ours) == len(names) and not adapters:
        return TrainedModels(ours, options)
    if len(names) > 1:
        raise ConfigError("A pretrained model cannot be part of an ensemble. Give one --model.")
    options.refuse("a pretrained model", "beam", "features")
    source = ours[0].encoder.source if ours else ModelRef.find(names[0])
    check_writes_captions(source)
    if is_prefix_cached(source) and not options.checker:
        options.refuse("a model that scales each picture to one size", "max_side")
    if not ours:
        return LocalModel(source, options, device)
    options.refuse("a fine-tuned model, which runs as it was trained", "prompt", "precision")
    precision = resolve_precision(ours[0].config.precision, device)
    options = replace(options, prompt=ours[0].config.model.prompt, precision=precision)
    return LocalModel(source, options, device, adapters[0])


def _is_ours(path: Path) -> bool:
    is_unfinished = path.is_dir() and not (path / "config.json").exists()
    return is_unfinished or find_model_folder(path) is not None
