"""The reward of a CLIP-like model, which needs no references."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from PIL import Image

from tellapart.core.config import SIGLIP
from tellapart.core.errors import needing_models
from tellapart.integrations.trl.columns import Completion, key_of, picture_in, pictures_in, text_of
from tellapart.integrations.trl.fluency import FluencyReward
from tellapart.integrations.trl.pickling import PicklesWithoutModel
from tellapart.text.sentences import sentences
from tellapart.text.tokenizer import tokenize

if TYPE_CHECKING:
    from torch import Tensor

    from tellapart.models.features.encoders import Encoder
    from tellapart.models.listeners.clip import ClipLike

LIST_COST = 0.5  # in cosines, for the worst list; far more than true keywords add


@dataclass
class ListenerReward(PicklesWithoutModel):
    """How well a CLIP-like model finds the image by its caption. It needs no references.

    The reward is the cosine with the column ``image``, plus ``distinct`` x its lead over the
    images in the column ``look_alikes``, if the dataset has one. Keywords that a language model
    cannot read as a sentence cost, unless ``plain``.
    """

    model: str = SIGLIP
    distinct: float = 1.0
    image: str = "image"
    look_alikes: str = "look_alikes"
    device: str = "auto"
    plain: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.__name__ = "listener"

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        with needing_models():
            from tellapart.models.rerank import merits

        pictures = pictures_in(columns, self.image)
        others = columns.get(self.look_alikes) or [()] * len(pictures)
        seen: dict[str, Tensor] = {}
        lowest, values = -1.0 - 2 * self.distinct, []  # below any cosine and lead
        for text, own, rivals in zip(map(text_of, completions), pictures, others, strict=True):
            if not _is_wordlike(text):
                values.append(lowest)
                continue
            group = [own, *(picture_in(one, self.look_alikes) for one in rivals or ())]
            said = self._text_vector(text)
            merit = float(merits(said, self._image_vectors(group, seen), self.distinct))
            fluency = 0 if self.plain else min(self._fluency(sentences(text)), default=0)
            values.append(max(merit + LIST_COST * (1 + self.distinct) * fluency, lowest))
        return values

    @cached_property
    def _fluency(self) -> FluencyReward:
        return FluencyReward(device=self.device)

    @cached_property
    def _towers(self) -> "tuple[ClipLike, Encoder]":
        from tellapart.models.devices import choose_device
        from tellapart.models.features.encoders import load_encoder
        from tellapart.models.listeners.clip import ClipLike

        device = choose_device(self.device)
        listener = ClipLike(self.model, 1, device)
        return listener, load_encoder(listener.encoder, device)

    def _text_vector(self, text: str) -> "Tensor":
        """Read whole, a text is heard by its start, and a false sentence after that is free."""
        import torch

        said = sentences(text)
        each = self._towers[0].embed_now(list(dict.fromkeys(said)) if len(said) > 1 else [text])
        return torch.nn.functional.normalize(each.sum(0, keepdim=True))

    def _image_vectors(self, images: Sequence[Image.Image], seen: dict[str, Any]) -> "Tensor":
        import torch

        encoder, vectors = self._towers[1], []
        for image in images:
            if (key := key_of(image)) not in seen:
                [features] = encoder.features([encoder.pixels(image)])
                seen[key] = torch.from_numpy(features.pooled).float()
            vectors.append(seen[key])
        return torch.nn.functional.normalize(torch.stack(vectors), dim=-1)


def _is_wordlike(text: str) -> bool:
    """A listener scores "dog dog dog dog" about as high as a sentence."""
    words = [word for word in tokenize(text) if any(map(str.isalpha, word))]
    pairs = list(pairwise(words)) or words  # single words recur in any long text
    return 2 * len(set(pairs)) > len(pairs)
