import pytest
import torch

from tellapart.models.decoding.search import beam
from tellapart.models.devices import in_precision
from tellapart.text.vocabulary import END
from tests import toys

pytestmark = pytest.mark.parametrize("kind", toys.KINDS)


def random_captions(images, captions, words):
    generator = torch.Generator().manual_seed(1)
    tokens = torch.randint(2, 7, (images, captions, words), generator=generator)
    lengths = torch.randint(1, words + 1, (images, captions, 1), generator=generator)
    return tokens, torch.arange(words) < lengths


def test_stepping_equals_teacher_forcing(kind):
    model = toys.captioner(kind)
    memory = model.encode(toys.images(4))
    tokens, mask = random_captions(4, 3, 6)
    state, last, stepped = model.start(memory), torch.full((4, 3), END), []
    for word in tokens.unbind(-1):
        log_probs, state = model.step(state, last)
        stepped.append(log_probs.gather(-1, word[..., None]))
        last = word
    forced = model.log_probs(memory, tokens, mask, as_generated=True)
    torch.testing.assert_close(forced, torch.cat(stepped, -1) * mask)


def test_padding_and_the_rest_of_the_batch_change_nothing(kind):
    model, images = toys.captioner(kind), toys.images(4)
    tokens, mask = random_captions(4, 3, 6)
    mask[2, 1] = False  # an image with fewer captions than the others
    together = model.log_probs(model.encode(images), tokens, mask)
    assert (together[~mask] == 0).all()
    for image, caption in mask[..., 0].nonzero().tolist():
        own = mask[image, caption]
        words = tokens[image, caption, own].tolist()
        alone = toys.word_log_probs(model, toys.one_image(images, image), words)
        torch.testing.assert_close(together[image, caption, own], alone)


def test_generated_captions_have_probabilities_that_sum_to_one(kind):
    model, image = toys.captioner(kind, vocabulary=4), toys.images(1)
    captions = toys.every_caption(4, max_words=3)
    total = sum(toys.word_log_probs(model, image, c, True).sum().exp() for c in captions)
    assert total.item() == pytest.approx(1, abs=1e-5)


def test_learns_a_tiny_set(kind):
    model, images = toys.captioner(kind, width=32), toys.images(4)
    tokens = torch.tensor([[2, 3, 4, 0], [2, 3, 5, 0], [6, 2, 2, 0], [4, 6, 3, 0]])[:, None]
    optimizer = torch.optim.Adam(model.train().parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        (-model.log_probs(model.encode(images), tokens, tokens >= 0).sum()).backward()
        optimizer.step()
    assert all(weight.grad is not None for weight in model.parameters())
    assert beam(model.eval(), model.encode(images), 1, 8).tokens.tolist() == tokens.tolist()


def test_teacher_forcing_has_the_gradient_of_stepping(kind):
    model, (tokens, _) = toys.captioner(kind), random_captions(4, 3, 6)
    memory = model.encode(toys.images(4))
    state, last, stepped = model.start(memory), torch.full((4, 3), END), 0
    for word in tokens.unbind(-1):
        log_probs, state = model.step(state, last)
        stepped, last = stepped + log_probs.gather(-1, word[..., None]).sum(), word
    forced = model.log_probs(memory, tokens, tokens > 0, as_generated=True).sum()
    weights = list(model.parameters())
    expected, found = (
        torch.autograd.grad(x, weights, retain_graph=True) for x in (stepped, forced)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("as_generated", [False, True])
def test_bfloat16_gives_nearly_the_log_probs_and_gradient_of_float32(kind, as_generated):
    model, images = toys.captioner(kind), toys.images(4)
    tokens, mask = random_captions(4, 5, 6)
    mask[2, 1] = False
    found = []
    for precision in "float32", "bfloat16":
        with in_precision(precision, torch.device("cpu")):
            memory = model.encode(images)
            log_probs = model.log_probs(memory, tokens * mask, mask, as_generated=as_generated)
        gradients = torch.autograd.grad(log_probs.sum(), list(model.parameters()))
        found.append((log_probs, torch.cat([gradient.flatten() for gradient in gradients])))
    (exact, exact_gradient), (rounded, rounded_gradient) = found
    torch.testing.assert_close(rounded, exact, atol=0.1, rtol=0.02)
    assert (rounded[~mask] == 0).all()
    assert torch.cosine_similarity(rounded_gradient, exact_gradient, dim=0) > 0.995
