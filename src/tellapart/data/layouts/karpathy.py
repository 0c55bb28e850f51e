"""Karpathy's ``dataset_*.json``: each image carries its sentences and its split."""

from collections.abc import Mapping, Sequence

from tellapart.data.layouts.entry import Entry
from tellapart.data.layouts.records import read_records


def read_karpathy(images: Sequence[object]) -> list[Entry]:
    """The id is ``cocoid``, else ``imgid``; the file is ``filepath``/``filename``."""
    return read_records(enumerate(map(_with_raw_sentences, images), 1), "image")


def _with_raw_sentences(image: object) -> object:
    if isinstance(image, Mapping) and isinstance(image.get("sentences"), list):
        return {**image, "sentences": [_raw(sentence) for sentence in image["sentences"]]}
    return image


def _raw(sentence: object) -> object:
    if not isinstance(sentence, dict):
        return sentence
    if "raw" in sentence:
        return sentence["raw"]
    tokens = sentence.get("tokens")
    return " ".join(map(str, tokens)) if isinstance(tokens, list) else sentence
