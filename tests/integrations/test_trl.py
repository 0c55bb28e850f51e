import pickle

import pytest
from PIL import Image
from pycocoevalcap.cider.cider import Cider
from safetensors.torch import load_file

import tellapart
from tellapart import DataError
from tellapart.core.config import SIGLIP
from tellapart.integrations.trl import (
    CiderReward,
    ClaimReward,
    DcrReward,
    FluencyReward,
    ListenerReward,
)
from tests import toys

REFERENCES = toys.random_captions(12, seed=3)
CANDIDATES = [own[0] for own in toys.random_captions(12, seed=4)]
IDF = tellapart.idf_table(dict(enumerate(REFERENCES)))


def cider(candidate, references, idf=IDF):
    return CiderReward(idf, plain=True)([candidate], references=[references])[0]


def equations_7_10_and_11(candidate, own, others, idf=IDF):
    between = [cider(text, others, idf) for text in own]
    weights = [1.5 - 0.75 * value / (max(between) or 1) for value in between]
    fit = sum(w * cider(candidate, [r], idf) for w, r in zip(weights, own, strict=True)) / len(own)
    return fit - 0.4 * cider(candidate, others, idf) if fit else -4


def test_cider_is_pycocoevalcaps_even_for_a_batch_of_one_image():
    _, expected = Cider().compute_score(
        dict(enumerate(REFERENCES)), {row: [text] for row, text in enumerate(CANDIDATES)}
    )
    whole = CiderReward(IDF, plain=True)(
        prompts=None, completions=CANDIDATES, references=REFERENCES
    )
    assert whole == pytest.approx(expected.tolist())
    assert list(map(cider, CANDIDATES, REFERENCES)) == pytest.approx(whole)
    assert max(whole) > 0


def test_dcr_is_equations_7_10_and_11():
    similar = [REFERENCES[row - 1] + REFERENCES[row - 2] for row in range(12)]
    expected = list(map(equations_7_10_and_11, CANDIDATES, REFERENCES, similar))
    found = DcrReward(IDF, plain=True)(
        completions=CANDIDATES, references=REFERENCES, similar_references=similar
    )
    assert found == pytest.approx(expected)


def test_silence_and_nonsense_lose_even_to_a_caption_that_fits_a_look_alike_better():
    said, columns = ["k l j", "", "?!", "zzz qqq"], {"references": [["k d d d d d"]] * 4}
    fair, *others = DcrReward(IDF)(said, **columns, similar_references=["k l j"] * 4)
    assert max(others) < fair < 0


MUGS = [["A mug on a desk with a pen.", "A cup on a desk with a lamp."], ["A dog."], ["A boat."]]


def test_the_end_of_a_caption_counts_as_in_pycocoevalcap_given_an_end_word():
    # No two images end alike, so the table of the plain captions gives the same idf.
    said = ["a mug on a desk with one pen", "a big dog", "boat"]
    words = [[" ".join(tellapart.tokenize(text)) for text in own] for own in MUGS]
    _, expected = Cider().compute_score(
        {row: [f"{text} END" for text in own] for row, own in enumerate(words)},
        {row: [f"{text} END"] for row, text in enumerate(said)},
    )
    assert CiderReward(tellapart.idf_table(MUGS))(said, references=MUGS) == pytest.approx(expected)
    assert min(expected) > 0


@pytest.mark.parametrize("kind", [CiderReward, DcrReward])
def test_a_loose_end_loses_even_where_the_references_go_on_so(kind, tmp_path):
    tellapart.idf_table(MUGS).save(tmp_path / "idf.json")
    idf = tellapart.IdfTable.load(tmp_path / "idf.json")
    said = [f"a mug on a desk{end}" for end in ("", " with", " with a")]
    columns = {"references": [MUGS[0]] * 3, "similar_references": [MUGS[1]] * 3}
    whole, *loose = kind(idf)(said, **columns)
    assert whole > max(loose)
    whole, *loose = kind(idf, plain=True)(said, **columns)
    assert whole < min(loose)


def test_common_words_and_junk_lose_to_a_fair_caption_that_also_fits_a_look_alike():
    own = ["a red mug stands on the wooden desk", "a cup of tea beside the lamp"]
    other = ["a mug stands on the shelf"]
    idf = tellapart.idf_table([own, other, ["a dog"], ["the boat"], ["two cats"]])
    said, columns = ["a mug stands on a desk", "the xq zzv kkp wrr"], {"references": [own] * 2}
    fair, junk = DcrReward(idf, plain=True)(said, **columns, similar_references=[other] * 2)
    assert fair < 0 < junk
    fair, junk = DcrReward(idf)(said, **columns, similar_references=[other] * 2)
    assert -4 < junk < fair


def test_below_a_fit_of_a_quarter_dcr_falls_in_a_straight_line_to_its_lowest_value():
    # With every weight 1 and nothing shared with the look-alike, the fit is CiderReward's.
    idf, said = tellapart.idf_table(MUGS), [f"a mug{' xq' * junk}" for junk in range(0, 24, 2)]
    columns = {"references": [MUGS[0]] * 12, "similar_references": ["boat"] * 12}
    fits = CiderReward(idf)(said, **columns)
    expected = [fit if fit >= 0.25 else -4 + (4 + fit) * fit / 0.25 for fit in fits]
    assert DcrReward(idf, lambda_w=1, alpha_w=0)(said, **columns) == pytest.approx(expected)
    assert {min(int(fit / 0.125), 2) for fit in fits} == {0, 1, 2}


def test_reasoning_and_tags_change_nothing():
    forms = ["{}", "<caption>{}</caption>", "<think>I see a lamp.</think><answer>{}</answer>"]
    said = [form.format("A mug on a desk.") for form in forms]
    found = CiderReward(tellapart.idf_table(MUGS))(said, references=[MUGS[0]] * 3)
    assert found[0] == found[1] == found[2] > 0


def test_a_reference_may_be_a_chat_message_and_nothing_else_counts_as_zero():
    reward, text = CiderReward(tellapart.idf_table(MUGS)), MUGS[0][0]
    message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
    question = {"role": "user", "content": "What is on the desk?"}
    rows = [text, message, [question, message], [[question, message]]]
    assert reward([text] * 4, references=rows) == pytest.approx([10] * 4)
    for row in {"caption": text}, None, 3, [], "", [question]:
        with pytest.raises(DataError, match="column 'references'"):
            reward([text], references=[row])


def test_an_image_may_be_a_path_or_undecoded(tiny, scenes):
    reward, path = ListenerReward(tiny("siglip"), plain=True), scenes / "scene-0001.png"
    forms = [
        Image.open(path),
        str(path),
        {"bytes": None, "path": path},
        {"bytes": path.read_bytes()},
    ]
    *found, other = reward(["a mug"] * 5, image=[*forms, scenes / "scene-0002.png"])
    assert found == [found[0]] * 4 != [other] * 4
    with pytest.raises(DataError, match="column 'image' must hold pictures"):
        reward(["a mug"], image=[3])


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
    reward = ListenerReward(tiny("siglip"), plain=True)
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


@pytest.mark.slow
def test_a_listener_charges_for_keywords_unless_plain(tiny, hub_model):
    hub_model(FluencyReward.model)
    said = ["A dog catches a frisbee.", "A dog of frisbee at grass by park on tree for sun to red."]
    columns = {"image": [Image.new("RGB", (20, 20), "red")] * 2}
    plain, charged = (
        ListenerReward(tiny("siglip"), plain=plain)(said, **columns) for plain in (True, False)
    )
    assert plain[0] == charged[0]
    assert plain[1] > charged[1] + 0.1


def test_a_long_text_is_not_taken_for_repetition(tiny):
    said = "The dog is on the lawn. The lawn is by the dog. On the lawn is the ball, by the dog."
    reward, red = ListenerReward(tiny("siglip"), plain=True), Image.new("RGB", (20, 20), "red")
    long, repeated = reward([said, "The dog is on the lawn. " * 3], image=[red] * 2)
    assert long >= -1 > repeated


def test_a_listener_hears_each_sentence_once_wherever_it_stands(tiny):
    said = ["A red mug.", "The vase is blue.", "One lamp on a table."]
    reward, red = ListenerReward(tiny("siglip"), plain=True), Image.new("RGB", (20, 20), "red")
    texts = [said, said[::-1], [*said, said[0]], said[:2]]
    whole, backwards, again, fewer = reward(list(map(" ".join, texts)), image=[red] * 4)
    assert whole == pytest.approx(backwards, abs=1e-5) == again != fewer


def test_the_example_trains_inside_the_real_grpo_trainer(tiny, scenes, tmp_path, monkeypatch):
    from examples import grpo

    checkers = {"model": tiny("idefics3"), "checker": tiny("blip_vqa")}
    monkeypatch.setattr(grpo, "ClaimReward", lambda: ClaimReward(**checkers))
    monkeypatch.setattr(grpo, "MOST_TOKENS", 24)
    monkeypatch.setattr(FluencyReward, "_value", lambda *_: 0.0)  # its model is the hub's
    models = ["--model", tiny("idefics3"), "--listener", tiny("siglip")]
    trainer = grpo.main([f"{scenes}/metadata.jsonl", f"--out={tmp_path}", "--steps=2", *models])
    logged = {key: value for entry in trainer.state.log_history for key, value in entry.items()}
    assert len(trainer.train_dataset) == 48  # nothing of val or test
    assert min(logged["rewards/listener/std"], logged["rewards/claims/std"]) > 0
    before, after = (load_file(f"{to}/model.safetensors") for to in (tiny("idefics3"), tmp_path))
    assert any(not weight.equal(after[name]) for name, weight in before.items())
    picture = scenes / "scene-0001.png"
    assert tellapart.caption(picture, tmp_path, listener=tiny("siglip"), distinct=0)[picture.name]
