import json

import pytest
import torch
from safetensors.torch import load_file

import tellapart
from tellapart import ConfigError
from tellapart.core.config import PROMPT
from tellapart.data.images import load_image
from tellapart.models.captioners.folder import TrainedModel
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import Prompt, VisionLanguageModel
from tellapart.text.codec import SubwordCodec
from tellapart.text.sentences import first_sentence
from tellapart.training.checkpoint import Checkpoint
from tellapart.training.objectives.base import Batch
from tellapart.training.objectives.corpus import SubwordCorpus
from tellapart.training.objectives.policy_gradient import PolicyGradient
from tests import tiny_models, toys

pytestmark = pytest.mark.filterwarnings("ignore::tellapart.core.errors.TellapartWarning")

CPU = torch.device("cpu")
STAGE = {"images_per_step": 24, "captions_per_image": 2, "learning_rate": 0.05}
STAGES = {"xe": STAGE | {"images_per_step": 4}, "rl": STAGE}


def tune(scenes, out, base, **changes):
    settings = {
        "features.encoder": base,
        "text.max_words": 12,
        "stages": STAGES,
    }
    return tellapart.train(scenes, out, preset="smolvlm", settings=settings | changes)


def adapter_of(folder):
    return (folder / "adapter_model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def tuned(scenes, tiny, tmp_path_factory):
    return tune(scenes, tmp_path_factory.mktemp("tuned"), tiny("idefics3"))


@pytest.mark.parametrize("family", ["idefics3", "llava"])
def test_peft_opens_the_adapter_and_says_what_caption_says(family, scenes, tiny, tmp_path):
    from peft import PeftModel

    folder = tune(scenes, tmp_path, tiny(family), **{"stages.rl.epochs": 0, "stages.xe.epochs": 3})
    losses = [e["loss"] for e in Checkpoint.load(next(folder.glob("work/xe*.safetensors"))).curve]
    assert losses[-1] < losses[0]
    assert not any("vision" in name for name in load_file(folder / "adapter_model.safetensors"))

    picture, base = (
        scenes / "scene-0001.png",
        VisionLanguageModel(ModelRef.find(tiny(family)), CPU),
    )
    asked = [Prompt(load_image(picture), PROMPT)], 47, lambda _: {"do_sample": False}
    (before,) = base.replies(*asked)
    base.model = PeftModel.from_pretrained(base.model, folder)
    (after,) = base.replies(*asked)
    others = {"listener": tiny("siglip"), "checker": tiny("blip_vqa")}
    ours = tellapart.caption(picture, folder, distinct=0, **others)[picture.name].rstrip(".")
    assert len(ours) > 20
    assert first_sentence(after).startswith(ours)
    assert after != before


@pytest.mark.parametrize(
    "change",
    [
        {"dcr.alpha_w": 0},
        {"dcr.long_tail": 0},
        {"dcr.alpha_ns": 0},
        {"dcr.alpha_r": 0},
        {"csgd.r_cs": 1, "csgd.phrase_threshold": 0, "csgd.word_threshold": 0},
        {"csgd.r_h": 1, "csgd.r_b": 1, "listener": {"width": 8, "word_width": 8, "epochs": 1}},
    ],
    ids=str,
)
def test_each_objective_reaches_the_adapter(change, tuned, scenes, tiny, tmp_path):
    assert adapter_of(tune(scenes, tmp_path, tiny("idefics3"), **change)) != adapter_of(tuned)


def test_every_piece_of_a_word_gets_that_words_weight_and_reward():
    words, codec = toys.corpus([["a zebra mug"]]), SubwordCodec(tiny_models.tokenizer(), " ")
    corpus = SubwordCorpus(words.captions, words.vocabulary, 12, ["A zebra mug."], codec)
    tokens = corpus.tokens(0)
    is_zebra = [bool(piece) and piece in "zebra" for piece in (codec.decode([t]) for t in tokens)]
    (zebra,) = words.vocabulary.encode(["zebra"], 1)
    assert sum(is_zebra) > 1
    assert [word == zebra for word in corpus.words_of_tokens(0)] == is_zebra

    def reward(generated):
        (sentence,) = generated.sentences
        return torch.eye(12)[[sentence.index("zebra")]].numpy()

    drawn = torch.tensor([[tokens]])
    rewards = PolicyGradient(corpus, reward, 1, "greedy")._rewards(drawn, Batch([0], None, 0))
    assert rewards[0, 0, : len(tokens)].tolist() == is_zebra


def test_the_folder_holds_only_the_adapter_and_pins_its_base(tuned, tiny):
    assert sum(path.stat().st_size for path in tuned.glob("*.safetensors")) < 50_000
    assert json.loads((tuned / "model.json").read_text())["encoder"]["name"] == tiny("idefics3")
    assert TrainedModel.load(tuned, CPU).listener is None


def test_only_a_stepwise_family_can_be_tuned(scenes, tiny, tmp_path):
    with pytest.raises(ConfigError, match="idefics3 or llava"):
        tune(scenes, tmp_path, tiny("blip"))
