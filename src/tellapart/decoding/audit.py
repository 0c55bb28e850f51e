"""Checks captions that already exist against every image of their folder."""

from collections.abc import Mapping

import torch

from tellapart.decoding.look_alikes import LookAlikes
from tellapart.decoding.rerank import as_copy, embedded
from tellapart.decoding.verdicts import Captions, Verdict
from tellapart.listeners.base import JointSpace


def audit(listener: JointSpace, folder: LookAlikes, captions: Mapping[str, str]) -> Captions:
    """No listener chose these captions, so any lead over the other images counts."""
    first_of = {image: first for first, copies in folder.copies.items() for image in copies}
    texts, verdicts = {image: [text] for image, text in captions.items()}, {}
    for image, (text,) in embedded(listener, texts):
        copies, others = folder.copies[first_of[image]], folder.nearest[first_of[image]]
        if len(copies) > 1 or not others:
            verdicts[image] = as_copy(Verdict(None), image, copies) if copies[1:] else Verdict(None)
            continue
        scores = folder.vectors @ text
        own = float(scores[folder.rows[image]])
        scores[folder.rows[image]] = -torch.inf
        margin, rival = own - float(scores.max()), folder.images[int(scores.argmax())]
        verdicts[image] = Verdict(others[0], None if margin > 0 else rival, margin)
    return Captions.of(texts, verdicts)
