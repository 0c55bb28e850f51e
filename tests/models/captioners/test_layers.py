import pytest
import torch

from tellapart.models.captioners.layers import Dropout, chosen_log_probs


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_drops_its_share_independently_and_keeps_the_mean(share):
    torch.manual_seed(0)
    output = Dropout(share)(torch.ones(100_001, 5))
    dropped = (output == 0).float()
    assert dropped.mean().item() == pytest.approx(share, abs=0.003)
    assert output.max().item() == pytest.approx(1 / (1 - share), rel=1e-3)
    torch.testing.assert_close(torch.corrcoef(dropped.T), torch.eye(5), atol=0.015, rtol=0)


@pytest.mark.parametrize("layer", [Dropout(0.5).eval(), Dropout(0.0), Dropout(1e-30)])
def test_drops_nothing_outside_training_or_at_no_rate(layer):
    values = torch.rand(1000)
    torch.testing.assert_close(layer(values), values, atol=0, rtol=1e-4)


def test_chosen_log_probs_have_the_value_and_gradient_of_torchs_own():
    torch.manual_seed(0)
    logits, tokens, weights = torch.randn(6, 9), torch.randint(1, 9, (6,)), torch.randn(6)
    logits[:, 0] = -torch.inf
    logits.requires_grad_()
    found = chosen_log_probs(logits, tokens)
    expected = -torch.nn.functional.cross_entropy(logits, tokens, reduction="none")
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x @ weights, logits) for x in (found, expected))
    )
