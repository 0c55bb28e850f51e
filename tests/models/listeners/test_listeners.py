import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity, leaky_relu, normalize

import tellapart
from tellapart import ModelError
from tellapart.core.config import SIGLIP
from tellapart.core.config.schema import ListenerConfig
from tellapart.data import Dataset, Example, locate_images, read_dataset
from tellapart.data.images import load_image
from tellapart.models.judges import open_judge
from tellapart.models.listeners.trained import Scan, Vsepp, attended_cosines
from tellapart.text.vocabulary import Vocabulary
from tests import toys


def test_scan_attention_agrees_with_a_plain_transcription():
    torch.manual_seed(0)
    regions, words = (
        normalize(torch.randn(2, 4, 8), dim=-1),
        normalize(torch.randn(3, 5, 8), dim=-1),
    )
    mask = torch.tensor([[True] * 4, [True, True, False, False]])
    cosines = attended_cosines(regions, mask, words)
    for image, sentence in np.ndindex(2, 3):
        own = regions[image][mask[image]]
        relevance = leaky_relu(own @ words[sentence].T, 0.1)
        relevance /= relevance.norm(dim=1, keepdim=True)
        attended = (9 * relevance).softmax(0).T @ own
        expected = cosine_similarity(attended, words[sentence])
        torch.testing.assert_close(cosines[image, sentence], expected)


@pytest.mark.parametrize(("kind", "reader"), [(Vsepp, "gru"), (Vsepp, "bag"), (Scan, "gru")])
def test_a_score_does_not_depend_on_padding(kind, reader):
    images, sentences = toys.images(3), [["a"], ["b", "a", "new", "a"], []]
    features = kind.features_of(images).shape[-1]
    config = ListenerConfig(reader=reader, word_width=4, width=8)
    listener = kind(config, Vocabulary(["a", "b"]), features)
    together = listener(images, sentences)
    for image, sentence in np.ndindex(3, 3):
        alone = listener(toys.one_image(images, image), [sentences[sentence]])
        torch.testing.assert_close(together[image, sentence], alone[0, 0])


@pytest.mark.parametrize("reader", ["gru", "bag"])
def test_only_the_gru_reads_word_order(reader):
    listener = Vsepp(ListenerConfig(reader=reader, width=8), Vocabulary(["a", "b"]), 4)
    first, swapped, other = listener.embed_captions(["a b", "b a", "a a"])
    assert torch.allclose(first, swapped, atol=1e-6) == (reader == "bag")
    assert not torch.allclose(first, other, atol=1e-3)


def test_siglip_as_judge_gives_the_models_own_cosines(hub_model, scenes):
    from transformers import AutoModel, AutoProcessor

    paths = sorted(scenes.glob("*.png"))[:2]
    dataset = Dataset(tuple(Example(path.name, (), path=path) for path in paths), "two scenes")
    captions = ["A striped red vase.", "a dog runs on the beach", "a bowl " * 20]
    judge = open_judge(hub_model(SIGLIP), dataset)
    inputs = AutoProcessor.from_pretrained(SIGLIP)(
        text=captions,
        images=[load_image(path) for path in paths],
        padding="max_length",
        return_tensors="pt",
    )
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(SIGLIP)(**inputs)
    expected = (theirs.text_embeds @ theirs.image_embeds.T).numpy()
    assert judge.scores(captions) == pytest.approx(expected, abs=2e-4)
    assert not judge.is_clip


def test_in_bfloat16_both_towers_give_nearly_the_same(hub_model, scenes, tmp_path, monkeypatch):
    table = tmp_path / "captions.csv"
    table.write_text("image,caption\nscene-0000.png,a mug\nscene-0001.png,a vase")
    dataset, found = locate_images(read_dataset(table), scenes), []
    for precision in "auto", "bfloat16":
        monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path / precision))
        encoder = hub_model(SIGLIP)
        tellapart.extract_features(table, encoder=encoder, images=scenes, precision=precision)
        judge = open_judge(SIGLIP, dataset, precision=precision)
        found.append(judge.scores(["a red mug", "a dog"]))
    assert found[1] == pytest.approx(found[0], abs=4e-3)
    assert (found[1] != found[0]).any()


def test_sets_by_a_clip_like_model(hub_model, scenes, tmp_path):
    table = tmp_path / "captions.csv"
    rows = ["a red mug", "a blue vase", "a green bottle"]
    table.write_text(
        "image,caption\n" + "\n".join(f"scene-000{n}.png,{c}" for n, c in enumerate(rows))
    )
    sets = tellapart.find_similar(table, by="clip", k=1, encoder=hub_model(SIGLIP), images=scenes)
    scores = open_judge(SIGLIP, locate_images(read_dataset(table), scenes)).scores(rows).T
    np.fill_diagonal(scores, -1)
    assert list(sets.neighbours.values()) == [[f"scene-000{n}.png"] for n in scores.argmax(1)]


def test_a_model_without_a_text_tower_cannot_judge(hub_model):
    with pytest.raises(ModelError, match="cannot match captions"):
        open_judge(hub_model("facebook/dinov2-small"), Dataset((), "nothing"))
