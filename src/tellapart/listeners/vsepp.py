"""VSE++: the cosine of an image and a caption in one learned space."""

from torch import Tensor, nn

from tellapart.config.schema import ListenerConfig
from tellapart.listeners.base import Listener, read
from tellapart.text.vocabulary import Vocabulary


class Vsepp(Listener):
    def __init__(self, config: ListenerConfig, vocabulary: Vocabulary, features: int) -> None:
        super().__init__(config, vocabulary, features)
        has_gru = config.reader == "gru"
        self.gru = nn.GRU(config.word_width, config.width, batch_first=True) if has_gru else None

    @staticmethod
    def word_width(config: ListenerConfig) -> int:
        return config.word_width if config.reader == "gru" else config.width

    def read_words(self, words: Tensor, lengths: Tensor) -> Tensor:
        return words.sum(1) if self.gru is None else read(self.gru, words, lengths)[1][0]
