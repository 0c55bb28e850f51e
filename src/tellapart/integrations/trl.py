"""Rewards for TRL's GRPOTrainer. A completion's reward never depends on the rest of its batch.

Each is a plain, picklable callable with a ``__name__``; TRL would take an ``nn.Module`` for a
text reward model. See docs/fine-tuning.md.
"""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from tellapart.config import SIGLIP
from tellapart.data.images import in_rgb, load_image
from tellapart.errors import ConfigError, DataError, needing_models
from tellapart.ngrams import IdfTable, Sentence
from tellapart.ngrams.ragged import Floats, sizes_of
from tellapart.objectives import rewards
from tellapart.objectives.corpus import END_WORD, Corpus
from tellapart.scoring.metrics.wording import dangles
from tellapart.scoring.tokenizing import JAVA
from tellapart.similar import caption_weights
from tellapart.text.tokenizer import TOKENIZER_NAME, tokenize, tokenize_all
from tellapart.text.vocabulary import Vocabulary
from tellapart.text.wrappers import without_wrappers

if TYPE_CHECKING:
    from torch import Tensor

    from tellapart.features.encoders import Encoder
    from tellapart.listeners.clip import ClipLike

__all__ = ["CiderReward", "DcrReward", "ListenerReward"]

Completion = str | Sequence[Mapping[str, Any]]  # text, or chat messages
Groups = Sequence[Sequence[Sentence]]

LOOSE_END_SHARE = 0.5
FAIR_FIT = 0.25  # below this CIDEr-D, DCR's reward falls towards its lowest value


@dataclass
class CiderReward:
    """CIDEr-D, from 0 to 10, against the captions in the dataset's column ``references``.

    The end of a caption counts as a word, and a loose end costs. ``plain`` leaves both out.
    """

    idf: IdfTable
    references: str = "references"
    plain: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.__name__ = "cider"
        if self.idf.tokenizer not in (None, TOKENIZER_NAME, JAVA):
            raise ConfigError(
                f"The idf table needs the default tokenizer, not {self.idf.tokenizer}."
            )

    def __call__(self, completions: Sequence[Completion], **columns: Any) -> list[float]:
        words, shares = self._said(completions)
        fit = _mean_cider(self._table, words, self._captions(columns, self.references))
        return list((shares * fit).tolist())

    @cached_property
    def _table(self) -> IdfTable:
        """Every image has the end word. A table does not say what precedes it, so that is rare."""
        index, _ = self.idf.index.extended([[END_WORD]])
        return replace(
            self.idf, index=index, frequencies=np.append(self.idf.frequencies, self.idf.documents)
        )

    def _said(self, completions: Sequence[Completion]) -> tuple[list[Sentence], Floats]:
        """Each completion's words, and the share of their fit that it gets."""
        sentences = tokenize_all(map(_text_of, completions))
        whole = sentences if self.plain else list(map(_without_loose_end, sentences))
        shares = np.where(sizes_of(whole) < sizes_of(sentences), LOOSE_END_SHARE, 1.0)
        return list(map(self._closed, whole)), shares

    def _captions(self, columns: Mapping[str, Any], name: str) -> Groups:
        rows = [tokenize_all(_texts_in(row, name)) for row in _column(columns, name)]
        if not all(map(any, rows)):
            raise DataError(f"Each row of the column {name!r} needs a caption with words in it.")
        return [list(map(self._closed, row)) for row in rows]

    def _closed(self, sentence: Sentence) -> Sentence:
        return sentence if self.plain else [*sentence, END_WORD]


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
        words, shares = self._said(completions)
        own, others = (self._captions(columns, name) for name in (self.references, self.similar))
        # To `caption_weights`, a row's look-alikes are one further image.
        images, rows = [*own, *others], np.arange(len(own))
        neighbours = np.concatenate([rows + len(own), rows])[:, None]
        weights = caption_weights(images, neighbours, self._table, self.lambda_w, self.alpha_w)
        fit = shares * _mean_cider(self._table, words, own, weights[: sum(map(len, own))])
        net = fit - self.alpha_r * _mean_cider(self._table, words, others)
        # Saying next to nothing scores 0, which would beat a fair caption that fits a look-alike.
        trust = fit > 0 if self.plain else np.minimum(fit / FAIR_FIT, 1)
        return list((trust * net - (1 - trust) * self.alpha_r * 10).tolist())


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
            own = image[0] if image and isinstance(image, list | tuple) else image
            pictures = [_picture_in(one, self.look_alikes) for one in rivals or ()]
            group = self._image_vectors([_picture_in(own, self.image), *pictures], seen)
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

    def _image_vectors(self, images: Sequence[Image.Image], seen: dict[bytes, Any]) -> "Tensor":
        import torch

        encoder, vectors = self._towers[1], []
        for image in images:
            pixels = encoder.pixels(image)
            key = b"".join(part.numpy().tobytes() for part in pixels.values())
            if key not in seen:
                seen[key] = torch.from_numpy(encoder.features([pixels])[0].pooled).float()
            vectors.append(seen[key])
        return torch.nn.functional.normalize(torch.stack(vectors), dim=-1)


def _text_of(completion: Completion) -> str:
    """Of a conversation, the last thing said. Reasoning and answer tags are no part of it."""
    if isinstance(completion, str):
        return without_wrappers(completion)
    said = [turn.get("content") or "" for turn in completion if turn.get("role") != "tool"]
    last = said[-1] if said else ""
    return _text_of(last if isinstance(last, str) else " ".join(p.get("text") or "" for p in last))


def _texts_in(row: Any, column: str) -> list[str]:
    """A caption, a chat message, a conversation, or a list of any of those."""
    if isinstance(row, str):
        return [_text_of(row)]
    if isinstance(row, Mapping) and row.get("role") and row.get("content"):
        return [_text_of([row])] if row["role"] == "assistant" else []
    if isinstance(row, list | tuple):
        return [text for item in row for text in _texts_in(item, column)]
    raise DataError(
        f"Each row of the column {column!r} must be a caption, a chat message or a list of them, "
        f"and one holds {row!r:.60}."
    )


def _without_loose_end(sentence: Sentence) -> Sentence:
    end = len(sentence)
    while dangles(sentence[:end]):
        end -= 1
    return sentence[:end]


def _picture_in(value: object, column: str) -> Image.Image:
    """A picture, its path, or a `datasets` image that has not been decoded."""
    if isinstance(value, Mapping) and value.get("bytes"):
        value = Image.open(io.BytesIO(value["bytes"]))
    path = value.get("path") if isinstance(value, Mapping) else value
    if isinstance(path, str | os.PathLike):
        return load_image(path)
    if isinstance(value, Image.Image):
        return in_rgb(value)
    raise DataError(f"The column {column!r} must hold pictures or their paths, not {value!r:.60}.")


def _is_wordlike(text: str) -> bool:
    """A listener scores "dog dog dog dog" about as high as a sentence."""
    words = [word for word in tokenize(text) if any(map(str.isalpha, word))]
    return bool(words) and 2 * len(set(words)) > len(words)


def _column(columns: Mapping[str, Any], name: str) -> Sequence[Any]:
    if name not in columns:
        raise DataError(f"The reward needs the dataset's column {name!r}, and got {[*columns]}.")
    return list(columns[name])


def _mean_cider(
    idf: IdfTable, candidates: Sequence[Sentence], references: Groups, weights: Floats | None = None
) -> Floats:
    """The trainer's own reward, with each row of the batch as an image."""
    corpus = Corpus(references, Vocabulary([]), 0, given_idf=idf)
    weights = np.ones(len(corpus.sentences)) if weights is None else weights
    generated = rewards.Generated(np.arange(len(candidates)), candidates, 0)
    return rewards.CiderReward(corpus, weights)(generated)[:, 0]
