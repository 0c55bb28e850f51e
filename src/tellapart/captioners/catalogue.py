"""Captioners by the name that `model.kind` gives."""

from collections.abc import Callable

from tellapart.captioners.att2in import Att2in
from tellapart.captioners.base import Captioner, Sizes
from tellapart.captioners.show_tell import FC, ShowTell
from tellapart.captioners.transformer import Transformer
from tellapart.captioners.updown import UpDown
from tellapart.config.schema import ModelConfig

CAPTIONERS: dict[str, Callable[[ModelConfig, Sizes], Captioner]] = {
    "transformer": Transformer,
    "show_tell": ShowTell,
    "fc": FC,
    "att2in": Att2in,
    "updown": UpDown,
}


def build_captioner(config: ModelConfig, sizes: Sizes) -> Captioner:
    return CAPTIONERS[config.kind](config, sizes)
