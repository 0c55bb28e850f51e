import pytest
import torch

from tellapart.core.config.recipe import Recipe
from tellapart.core.registry import CAPTIONERS


@pytest.mark.parametrize(
    ("preset", "asked", "has_instructions", "expected"),
    [
        ("default", "auto", True, "bfloat16"),
        ("default", "auto", False, "float32"),
        ("default", "float32", True, "float32"),
        ("demo", "auto", True, "float32"),
        ("smolvlm", "auto", True, "auto"),
    ],
)
def test_a_cpu_takes_bfloat16_only_where_it_gains(
    preset, asked, has_instructions, expected, monkeypatch
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_instructions)
    config = Recipe.load(preset, overrides={"precision": asked}).config()
    assert CAPTIONERS[config.model.kind].training_precision(config, torch.device("cpu")) == expected
