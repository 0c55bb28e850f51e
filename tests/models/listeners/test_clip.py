import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn.functional import normalize
from transformers import AutoModel, AutoProcessor

from tellapart import TellapartWarning, score
from tellapart.core.config.schema import ListenerConfig
from tellapart.data import Dataset, Example
from tellapart.integrations.trl import ListenerReward
from tellapart.models.judges import open_judge
from tellapart.models.listeners.clip import ClipLike, pieces_of
from tellapart.models.listeners.trained import Vsepp
from tellapart.text.vocabulary import Vocabulary
from tests.text.ngrams.plain import quick


@pytest.fixture
def pictures(tmp_path):
    noise = np.random.default_rng(0)
    for number, size in enumerate([(20, 70), (64, 64), (50, 30)]):
        Image.fromarray(noise.integers(256, size=(*size, 3), dtype=np.uint8)).save(
            tmp_path / f"{number}.png"
        )
    return sorted(tmp_path.glob("*.png"))


@quick
@given(st.text("ab .\n\u3002", max_size=60), st.integers(1, 20))
def test_pieces_fit_and_lose_only_space(text, most):
    pieces = pieces_of(text, lambda piece: len(piece) <= most)
    assert max(map(len, pieces)) <= most
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_a_long_caption_is_the_mean_of_its_sentences(tiny):
    listener = ClipLike(tiny("siglip"), 1, torch.device("cpu"))
    first, last = "a red mug " * 9 + "on a table.", "a blue vase " * 9 + "beside a pear."
    whole, one, other = listener.embed_captions([f"{first} {last}", first, last])
    torch.testing.assert_close(whole, normalize(len(first) * one + len(last) * other, dim=0))
    torch.testing.assert_close(listener.embed_now([f"{first} {last}"])[0], whole, atol=2e-3, rtol=0)


def test_a_trained_listener_counts_what_it_cuts():
    listener = Vsepp(ListenerConfig(width=8), Vocabulary(["a", "b"]), 4)
    with pytest.warns(TellapartWarning, match="first 64 words, and cuts 1 here"):
        cut, whole = listener.embed_captions(["a " * 64 + "b", "a " * 64])
    torch.testing.assert_close(cut, whole)


@pytest.mark.parametrize("family", ["siglip", "naflex"])
def test_siglip_gives_its_own_cosines_of_lower_case_text(tiny, pictures, family):
    name, images = tiny(family), list(map(Image.open, pictures))
    inputs = AutoProcessor.from_pretrained(name)(
        text=["a red mug"], images=images, padding="max_length", max_length=64, return_tensors="pt"
    )
    inputs.pop("attention_mask", None)
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(name)(**inputs)
    expected = (theirs.text_embeds @ theirs.image_embeds.T).numpy()
    dataset = Dataset(tuple(Example(path.name, (), path=path) for path in pictures), "noise")
    assert open_judge(name, dataset).scores(["A Red Mug"]) == pytest.approx(expected, abs=2e-3)
    rewards = ListenerReward(name, distinct=0)(["A Red Mug"] * 3, image=images)
    assert rewards == pytest.approx(expected[0], abs=2e-3)


def test_without_references_the_judge_finds_the_look_alikes(tiny, pictures):
    captions = dict(zip("012", ["a mug", "a vase", "a bowl"], strict=True))
    scores = score(captions, no_references=True, judge=tiny("siglip"), images=pictures[0].parent)
    assert scores["lookalike"] == scores["r1"]  # each set holds all the other images
    assert "|refs:none|tok:ptb|tags:stripped|similar:judge|k:2|" in scores.signature
