import pytest
import torch

from tellapart.models.decoding.guide import Guided
from tellapart.models.decoding.search import beam
from tellapart.text.vocabulary import END
from tests import toys
from tests.models.decoding.test_search import captions_of


def plain_score(model, image, bonuses, caption):
    score = toys.word_log_probs(model, image, caption, as_generated=True).sum().item()
    for token in set(caption):
        score += bonuses[token] * (1 if bonuses[token] > 0 else caption.count(token))
    return score


@pytest.mark.parametrize("kind", ["transformer", "updown"])
@pytest.mark.parametrize("seed", range(2))
def test_a_wide_guided_beam_is_exhaustive_search(kind, seed):
    model, images = toys.captioner(kind, vocabulary=5), toys.images(3)
    bonuses = torch.randn(3, 5, generator=torch.Generator().manual_seed(seed))
    bonuses[:, END] = 0
    found = beam(Guided(model, bonuses), model.encode(images), 40, 3)
    for row, own in enumerate(bonuses.tolist()):
        image = toys.one_image(images, row)
        exact = [(plain_score(model, image, own, c), c) for c in toys.every_caption(5, 3)]
        scores, captions = zip(*sorted(exact, reverse=True)[:10], strict=True)
        assert captions_of(found, row)[:10] == list(captions)
        assert found.log_probs[row, :10].tolist() == pytest.approx(scores, abs=1e-4)
