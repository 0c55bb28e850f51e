"""What is made once from a dataset and shared by every model trained on it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from tellapart.compute import processes
from tellapart.config.schema import Config
from tellapart.data import Dataset
from tellapart.listeners.scan import Scan
from tellapart.listeners.vsepp import Vsepp
from tellapart.objectives.base import Corpus, SubwordCorpus
from tellapart.storage import cache_folder
from tellapart.text.codec import Codec, SubwordCodec
from tellapart.text.tokenizer import tokenize_all
from tellapart.text.vocabulary import Vocabulary
from tellapart.training.listener import Listener, train_listener
from tellapart.vision.features import Features


@dataclass(frozen=True)
class Materials:
    dataset: Dataset  # every image has captions and features, and there is a train split
    features: Features
    config: Config

    @cached_property
    def corpus(self) -> Corpus:
        captions = [tokenize_all(e.captions) for e in self.dataset.split("train").examples]
        sentences = (sentence for own in captions for sentence in own)
        vocabulary = Vocabulary.from_sentences(sentences, self.config.text.min_count)
        return Corpus(captions, vocabulary, self.config.text.max_words)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any caption, image, split or encoder."""
        content = [
            (e.id, e.split, e.captions, self.features.keys[e.id]) for e in self.dataset.examples
        ]
        return digest(content, self.features.encoder.revision, self.features.encoder.grid)

    # Not cached here: every process must take the same way through `listener`.
    @property
    def vsepp(self) -> Vsepp:
        return self.listener(Vsepp, self.config.seed)

    @property
    def scan(self) -> Scan:
        return self.listener(Scan, self.config.seed)

    def listener(self, kind: type[Listener], seed: int) -> Listener:
        """Trained on the train split, and kept in the cache."""
        settings, key = self.config.listener, self.listener_key(seed)
        path = cache_folder() / "listeners" / f"{kind.__name__.lower()}-{key}.safetensors"
        features = self.features_of("train")
        return processes.first_then_others(
            lambda: train_listener(kind, settings, seed, self.corpus, features, path)
        )

    def listener_key(self, seed: int) -> str:
        settings = self.config.listener.model_dump(exclude_defaults=True)
        return digest(self.fingerprint, seed, settings, self.config.text.min_count)

    def corpus_for(self, codec: Codec) -> Corpus:
        """The corpus in a captioner's own tokens."""
        corpus = self.corpus
        if not isinstance(codec, SubwordCodec):
            return corpus
        texts = [text for e in self.dataset.split("train").examples for text in e.captions]
        return SubwordCorpus(corpus.captions, corpus.vocabulary, corpus.max_words, texts, codec)

    def features_of(self, split: str) -> Features:
        return self.features.select(self.dataset.split(split).ids)


def digest(*content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
