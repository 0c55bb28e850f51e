from statistics import mean

import numpy as np
from hypothesis import given

from tellapart.similar import caption_weights
from tellapart.text.ngrams import IdfTable
from tests.text.ngrams.plain import documents, plain_cider, quick


@quick
@given(documents)
def test_weights_follow_equation_7(captions):
    neighbours = (np.arange(len(captions))[:, None] + [1, -1]) % len(captions)
    g = plain_cider(captions)
    expected = []
    for own, similar in zip(captions, neighbours, strict=True):
        v = [mean(g(c, r) for j in similar for r in captions[j]) for c in own]
        expected += [1.5 - 0.75 * value / max(v) if max(v) else 1.5 for value in v]
    weights = caption_weights(captions, neighbours, IdfTable.from_documents(captions))
    np.testing.assert_allclose(weights, expected)


@quick
@given(documents)
def test_the_own_captions_control_leaves_the_caption_itself_out(captions):
    g = plain_cider(captions)
    expected = []
    for own in captions:
        v = [mean([g(c, r) for r in own[:n] + own[n + 1 :]] or [0]) for n, c in enumerate(own)]
        expected += [1.5 - 0.75 * value / max(v) if max(v) else 1.5 for value in v]
    themselves = np.arange(len(captions))[:, None]
    weights = caption_weights(captions, themselves, idf=None)
    np.testing.assert_allclose(weights, expected)
