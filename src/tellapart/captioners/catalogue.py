"""Captioners by the name that `model.kind` gives."""

from collections.abc import Callable

import torch

from tellapart.captioners.att2in import Att2in
from tellapart.captioners.base import Sizes, WordCaptioner
from tellapart.captioners.lora import add_adapter
from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.captioners.show_tell import FC, ShowTell
from tellapart.captioners.transformer import Transformer
from tellapart.captioners.updown import UpDown
from tellapart.config.schema import Config, ModelConfig
from tellapart.vision.encoders import EncoderSpec
from tellapart.vision.language import VisionLanguageModel

CAPTIONERS: dict[str, Callable[[ModelConfig, Sizes], WordCaptioner]] = {
    "transformer": Transformer,
    "show_tell": ShowTell,
    "fc": FC,
    "att2in": Att2in,
    "updown": UpDown,
}


def build_captioner(config: ModelConfig, sizes: Sizes) -> WordCaptioner:
    return CAPTIONERS[config.kind](config, sizes)


def build_adapted(config: Config, base: EncoderSpec, device: torch.device) -> PretrainedCaptioner:
    """The kind ``pretrained``: the model that encodes the images, with an untrained adapter."""
    pretrained = VisionLanguageModel(base.source, device, config.precision)
    captioner = PretrainedCaptioner(pretrained, config.model.prompt)
    add_adapter(captioner, config.model)
    return captioner
