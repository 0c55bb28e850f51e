"""Rewards for TRL's GRPOTrainer. A completion's reward never depends on the rest of its batch.

Each is a plain, picklable callable with a ``__name__``; TRL would take an ``nn.Module`` for a
text reward model. See docs/fine-tuning.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tellapart.config import SIGLIP
from tellapart.errors import ConfigError, DataError, needing_models
from tellapart.ngrams import IdfTable, Sentence
from tellapart.ngrams.ragged import Floats
from tellapart.objectives import rewards
from tellapart.objectives.corpus import Corpus
from tellapart.scoring.tokenizing import JAVA
from tellapart.similar import caption_weights
from tellapart.text.tokenizer import TOKENIZER_NAME, tokenize, tokenize_all
from tellapart.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from PIL import Image
    from torch import Tensor

    from tellapart.features.encoders import Encoder
    from tellapart.listeners.clip import ClipLike

__all__ = ["CiderReward", "DcrReward", "ListenerReward"]

Completion = str | Sequence[Mapping[str, Any]]  # text, or chat messages
Groups = Sequence[Sequence[Sentence]]


@dataclass
class CiderReward:
    """CIDEr-D, from 0 to 10, against the captions in the dataset's column ``references``."""

    idf: IdfTable
    references: str = "references"

    def __post_init__(self) -> None:
        self.__name__ = "cider"
        if self.idf.tokenizer not in (None, TOKENIZER_NAME, JAVA):
            raise ConfigError(
                f"The idf table needs the default tokenizer, not {self.idf.tokenizer}."
            )

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        words = tokenize_all(list(map(_text_of, completions)))
        return list(_mean_cider(self.idf, words, _captions(columns, self.references)).tolist())


@dataclass
class DcrReward(CiderReward):
    """DCR eq. 10 and 11. The column ``similar`` holds the captions of an image's look-alikes."""

    similar: str = "similar_references"
    alpha_r: float = 0.4
    lambda_w: float = 1.5
    alpha_w: float = 0.75

    def __post_init__(self) -> None:
        super().__post_init__()
        self.__name__ = "dcr"

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        words = tokenize_all(list(map(_text_of, completions)))
        own, others = _captions(columns, self.references), _captions(columns, self.similar)
        # To `caption_weights`, a row's look-alikes are one further image.
        images, rows = [*own, *others], np.arange(len(own))
        neighbours = np.concatenate([rows + len(own), rows])[:, None]
        weights = caption_weights(images, neighbours, self.idf, self.lambda_w, self.alpha_w)
        fit = _mean_cider(self.idf, words, own, weights[: sum(map(len, own))])
        net = fit - self.alpha_r * _mean_cider(self.idf, words, others)
        # Saying nothing scores 0, which would beat a fair caption that fits a look-alike too.
        floor = -self.alpha_r * 10
        return list(np.where(fit > 0, net, floor).tolist())


@dataclass
class ListenerReward:
    """How well a CLIP-like model finds the image by its caption. It needs no references.

    The reward is the cosine with the column ``image``, plus ``distinct`` x its lead over the
    images in the column ``look_alikes``, if the dataset has one.
    """

    model: str = SIGLIP
    distinct: float = 1.0
    image: str = "image"
    look_alikes: str = "look_alikes"
    device: str = "auto"

    def __post_init__(self) -> None:
        self.__name__ = "listener"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_towers"}

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        with needing_models():
            from tellapart.captioning.choosing import merits

        images = _column(columns, self.image if self.image in columns else f"{self.image}s")
        others = columns.get(self.look_alikes) or [()] * len(images)
        seen: dict[bytes, Tensor] = {}  # GRPO repeats each row for all of its completions
        values = []
        for completion, image, rivals in zip(completions, images, others, strict=True):
            text = _text_of(completion)
            if not _is_wordlike(text):
                values.append(-1.0 - 2 * self.distinct)  # below any cosine and lead
                continue
            own = image[0] if isinstance(image, Sequence) else image
            group = self._image_vectors([own, *(rivals or ())], seen)
            values.append(float(merits(self._towers[0].embed_now([text]), group, self.distinct)))
        return values

    @cached_property
    def _towers(self) -> "tuple[ClipLike, Encoder]":
        from tellapart.compute.devices import choose_device
        from tellapart.features.encoders import load_encoder
        from tellapart.listeners.clip import ClipLike

        device = choose_device(self.device)
        listener = ClipLike(self.model, 1, device)
        return listener, load_encoder(listener.encoder, device)

    def _image_vectors(self, images: "Sequence[Image.Image]", seen: dict[bytes, Any]) -> "Tensor":
        import torch

        from tellapart.data.images import in_rgb

        encoder, vectors = self._towers[1], []
        for image in images:
            pixels = encoder.pixels(in_rgb(image))
            key = pixels.numpy().tobytes()
            if key not in seen:
                seen[key] = torch.from_numpy(encoder.features([pixels])[0].pooled).float()
            vectors.append(seen[key])
        return torch.nn.functional.normalize(torch.stack(vectors), dim=-1)


def _text_of(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    said = [turn.get("content") or "" for turn in completion if turn.get("role") != "tool"]
    last = said[-1] if said else ""
    return last if isinstance(last, str) else " ".join(part.get("text") or "" for part in last)


def _is_wordlike(text: str) -> bool:
    """A listener scores "dog dog dog dog" about as high as a sentence."""
    words = [word for word in tokenize(text) if any(map(str.isalpha, word))]
    return bool(words) and 2 * len(set(words)) > len(words)


def _column(columns: Mapping[str, Any], name: str) -> Sequence[Any]:
    if name not in columns:
        raise DataError(f"The reward needs the dataset's column {name!r}, and got {[*columns]}.")
    return list(columns[name])


def _captions(columns: Mapping[str, Any], name: str) -> Groups:
    groups = [[row] if isinstance(row, str) else row for row in _column(columns, name)]
    if not all(row and all(isinstance(text, str) for text in row) for row in groups):
        raise DataError(f"Each row of the column {name!r} must be a caption or a list of them.")
    return [tokenize_all(row) for row in groups]


def _mean_cider(
    idf: IdfTable, candidates: Sequence[Sentence], references: Groups, weights: Floats | None = None
) -> Floats:
    """The trainer's own reward, with each row of the batch as an image."""
    corpus = Corpus(references, Vocabulary([]), 0, given_idf=idf)
    weights = np.ones(len(corpus.sentences)) if weights is None else weights
    generated = rewards.Generated(np.arange(len(candidates)), candidates, 0)
    return rewards.CiderReward(corpus, weights)(generated)[:, 0]
