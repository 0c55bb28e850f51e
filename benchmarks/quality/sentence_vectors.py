"""A sentence encoder, for judges that see no picture and have no part in choosing a caption."""

from functools import cache

import torch
from torch.nn import functional

from tellapart.models.pretrained.hub import ModelRef

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@cache
def _encoder():
    source = ModelRef.find(ENCODER)
    return source.load("AutoTokenizer"), source.load_model()


@cache
@torch.no_grad()
def _vectors(texts):
    tokenizer, model = _encoder()
    inputs = tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt")
    states = model(**inputs).last_hidden_state
    return functional.normalize((states * inputs["attention_mask"][..., None]).sum(1))


def embed(texts, per_pass=50):
    starts = range(0, len(texts), per_pass)
    return torch.cat([_vectors(tuple(texts[first : first + per_pass])) for first in starts])


def mean_vectors(captions_by_image):
    vectors = embed([caption for own in captions_by_image for caption in own])
    means = [own.mean(0) for own in vectors.split([len(own) for own in captions_by_image])]
    return functional.normalize(torch.stack(means))
