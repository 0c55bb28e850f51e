"""The training captions as losses and rewards see them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from tellapart.text.codec import Codec, WordCodec
from tellapart.text.ngrams import CiderD, IdfTable, Sentence
from tellapart.text.ngrams.ragged import Ints, offsets_of, sizes_of
from tellapart.text.vocabulary import Vocabulary

END_WORD = "<end of caption>"  # no tokenizer gives a word with spaces


@dataclass(frozen=True)
class Corpus:
    """The training captions. Captions are numbered through all images in order."""

    captions: Sequence[Sequence[Sentence]]  # by image
    vocabulary: Vocabulary
    max_words: int
    given_idf: IdfTable | None = field(default=None, kw_only=True)  # it counts no end word

    @cached_property
    def sentences(self) -> list[Sentence]:
        return list(chain.from_iterable(self.captions))

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(sizes_of(self.captions))

    @cached_property
    def mean_tokens(self) -> float:
        return float(np.minimum(sizes_of(self.sentences) + 1, self.max_words).mean())

    @cached_property
    def cider(self) -> CiderD:
        """CIDEr-D with the split's idf, on the real words, the end of a caption counting as one."""
        if self.given_idf:
            return CiderD(self.sentences, self.given_idf)
        closed = [[[*sentence, END_WORD] for sentence in own] for own in self.captions]
        return CiderD(list(chain.from_iterable(closed)), IdfTable.from_documents(closed))

    def spelled_by(self, codec: Codec, texts: Sequence[str]) -> "Corpus":
        """In a captioner's own tokens. ``texts`` are the captions as they were written."""
        if codec == self.codec:
            return self
        return SubwordCorpus(self.captions, self.vocabulary, self.max_words, texts, codec)

    def captions_of(self, image: int) -> range:
        return range(self.offsets[image], self.offsets[image + 1])

    @property
    def codec(self) -> Codec:
        return WordCodec(self.vocabulary)

    def tokens(self, caption: int) -> list[int]:
        return self.vocabulary.encode(self.sentences[caption], self.max_words)

    def words_of_tokens(self, caption: int) -> list[int]:
        """For each token, its word's number in the vocabulary."""
        return self.tokens(caption)


@dataclass(frozen=True)
class SubwordCorpus(Corpus):
    """For a pretrained model, which learns the captions as written. ``max_words`` counts tokens."""

    texts: Sequence[str]
    subwords: Codec

    @cached_property
    def mean_tokens(self) -> float:
        return float(np.mean([len(self.tokens(caption)) for caption in range(len(self.texts))]))

    @property
    def codec(self) -> Codec:
        return self.subwords

    def tokens(self, caption: int) -> list[int]:
        return self.subwords.encode(self.texts[caption], self.max_words)

    def words_of_tokens(self, caption: int) -> list[int]:
        tokens = self.tokens(caption)
        words = self.subwords.words(tokens)
        numbers = self.vocabulary.encode(words, len(words) + 1)
        return [numbers[place] for place in self.subwords.places(tokens)]
