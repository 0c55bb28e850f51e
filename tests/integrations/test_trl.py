import pickle

import pytest
from PIL import Image
from pycocoevalcap.cider.cider import Cider
from safetensors.torch import load_file

import tellapart
from tellapart import DataError
from tellapart.config import SIGLIP
from tellapart.integrations.trl import CiderReward, DcrReward, ListenerReward
from tests import toys

REFERENCES = toys.random_captions(12, seed=3)
CANDIDATES = [own[0] for own in toys.random_captions(12, seed=4)]
IDF = tellapart.idf_table(dict(enumerate(REFERENCES)))


def cider(candidate, references, idf=IDF):
    return CiderReward(idf)([candidate], references=[references])[0]


def equations_7_10_and_11(candidate, own, others, idf=IDF):
    between = [cider(text, others, idf) for text in own]
    weights = [1.5 - 0.75 * value / (max(between) or 1) for value in between]
    fit = sum(w * cider(candidate, [r], idf) for w, r in zip(weights, own, strict=True)) / len(own)
    return fit - 0.4 * cider(candidate, others, idf) if fit else -4


def test_cider_is_pycocoevalcaps_even_for_a_batch_of_one_image():
    _, expected = Cider().compute_score(
        dict(enumerate(REFERENCES)), {row: [text] for row, text in enumerate(CANDIDATES)}
    )
    whole = CiderReward(IDF)(prompts=None, completions=CANDIDATES, references=REFERENCES)
    assert whole == pytest.approx(expected.tolist())
    assert list(map(cider, CANDIDATES, REFERENCES)) == pytest.approx(whole)
    assert max(whole) > 0


def test_dcr_is_equations_7_10_and_11():
    similar = [REFERENCES[row - 1] + REFERENCES[row - 2] for row in range(12)]
    expected = list(map(equations_7_10_and_11, CANDIDATES, REFERENCES, similar))
    found = DcrReward(IDF)(
        completions=CANDIDATES, references=REFERENCES, similar_references=similar
    )
    assert found == pytest.approx(expected)


def test_silence_and_nonsense_lose_even_to_a_caption_that_fits_a_look_alike_better():
    said, columns = ["k l j", "", "?!", "zzz qqq"], {"references": [["k d d d d d"]] * 4}
    fair, *others = DcrReward(IDF)(said, **columns, similar_references=["k l j"] * 4)
    assert max(others) < fair < 0


def test_chat_messages_count_as_their_text():
    text = REFERENCES[0][0]
    parts = [{"type": "text", "text": text}]
    chats = [[{"role": "assistant", "content": content}] for content in (text, parts)]
    found = CiderReward(IDF)(completions=[text, *chats], references=[REFERENCES[0]] * 3)
    assert found[0] == found[1] == found[2] > 0


def test_a_missing_column_is_named():
    with pytest.raises(DataError, match="column 'references'"):
        CiderReward(IDF)(completions=["a"], captions=[["a"]])


def test_a_listener_reward_ignores_its_batch_and_pickles_without_its_model(tiny):
    reward = ListenerReward(tiny("siglip"))
    red, blue = (Image.new("RGB", (20, 20), colour) for colour in ("red", "blue"))
    both = reward(["a red mug", "a vase"], image=[red, blue], look_alikes=[[blue], [red]])
    stored = pickle.dumps(reward)
    again = pickle.loads(stored)
    assert again(["a vase"], images=[[blue]], look_alikes=[[red]]) == both[1:]
    assert (again.__name__, len(stored) < 1000) == ("listener", True)


def test_siglip_prefers_a_true_caption_to_a_false_one_and_to_nonsense(hub_model, scenes):
    red, blue = (Image.new("RGB", (64, 64), colour) for colour in ("red", "blue"))
    said = [
        "a plain red background",
        "a plain blue background",
        "xq zzv kkp",
        "red red red red",
        "",
    ]
    rewards = ListenerReward(hub_model(SIGLIP))(said, image=[red] * 5, look_alikes=[[blue]] * 5)
    assert rewards[0] > max(rewards[1:])
    assert max(rewards[3:]) < min(rewards[:3])


def test_the_example_trains_inside_the_real_grpo_trainer(tiny, scenes, tmp_path, monkeypatch):
    from examples import grpo

    # A random model's words earn nothing, so each row's first reference stands in for them.
    reward, expected = DcrReward.__call__, []

    def on_references(self, completions, references, similar_references, **_):
        said = [own[0] for own in references]
        for text, own, others in zip(said, references, similar_references, strict=True):
            expected.append(equations_7_10_and_11(text, own, others, self.idf))
        assert len(completions) == len(said)
        return reward(self, said, references=references, similar_references=similar_references)

    monkeypatch.setattr(DcrReward, "__call__", on_references)
    models = ["--model", tiny("idefics3"), "--listener", tiny("siglip")]
    trainer = grpo.main([f"{scenes}/metadata.jsonl", f"--out={tmp_path}", "--steps=2", *models])
    logged = {key: value for entry in trainer.state.log_history for key, value in entry.items()}
    assert logged["rewards/listener/std"] > 0
    assert min(expected) > 0
    assert logged["rewards/dcr/mean"] == pytest.approx(sum(expected) / len(expected), rel=1e-4)
    before, after = (load_file(f"{to}/model.safetensors") for to in (tiny("idefics3"), tmp_path))
    assert any(not weight.equal(after[name]) for name, weight in before.items())
    picture = scenes / "scene-0001.png"
    assert tellapart.caption(picture, tmp_path, listener=tiny("siglip"), distinct=0)[picture.name]
