import pickle
from itertools import combinations

import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from tellapart import ModelError
from tellapart.integrations.trl import FluencyReward
from tellapart.integrations.trl.fluency import worst_stretch
from tests import tiny_models
from tests.text.ngrams.plain import quick

LONG = "A red mug and a blue vase stand on a table by a window."


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("llama"), tiny_models.tokenizer()
    config = tiny_models.llama(words)
    config.max_position_embeddings = 100
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        hf.LlamaForCausalLM(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


@quick
@given(st.lists(st.floats(0, 20), max_size=12))
def test_the_worst_stretch_is_that_of_exhaustive_search(surprises):
    spans = combinations(range(len(surprises) + 1), 2)
    excesses = [sum(surprises[start:stop]) - 3 * (stop - start) for start, stop in spans]
    assert worst_stretch(surprises) == pytest.approx(max([0, *excesses]), abs=1e-9)


def test_the_charge_is_that_of_reading_one_token_at_a_time(language_model):
    model = hf.AutoModelForCausalLM.from_pretrained(language_model)
    words = hf.AutoTokenizer.from_pretrained(language_model)
    read, surprises = words("Description of the photo:").input_ids, []
    for token in words(f" {LONG}", add_special_tokens=False).input_ids:
        surprises.append(-model(torch.tensor([read])).logits[0, -1].log_softmax(0)[token].item())
        read.append(token)
    excess = worst_stretch(surprises) - 28
    assert excess > 0
    assert FluencyReward(language_model)([LONG]) == pytest.approx([-excess / (excess + 20)])


def test_only_the_words_count_and_it_pickles_without_its_model(language_model):
    reward = FluencyReward(language_model)
    chat = [{"role": "assistant", "content": f"<think>Hm.</think><answer>{LONG}</answer>"}]
    plain, *dressed, empty, dots = reward([LONG, LONG.lower()[:-1], chat, "", "..."], image=[])
    assert dressed == [plain, plain]
    assert empty == dots == -1 < plain < 0
    again = pickle.loads(stored := pickle.dumps(reward))
    assert (again([LONG]), again.__name__, len(stored) < 1000) == ([plain], "fluency", True)


def test_a_text_that_the_model_cannot_read_whole_is_refused(language_model):
    with pytest.raises(ModelError, match="reads 100 tokens"):
        FluencyReward(language_model)([LONG * 20])


def test_the_default_model_charges_dressed_keywords_however_padded_but_not_rare_words(hub_model):
    reward = FluencyReward(hub_model(FluencyReward.model))
    fair = ["A red mug", "Gnocchi with pesto and shaved pecorino on a slate plate.", LONG]
    dressed = "a cat man with a holding sitting on a couch black near a lap laptop"
    assert reward(fair) == [0, 0, 0]
    assert max(reward([dressed, f"{dressed} in the middle of the day", f"{LONG} {dressed}"])) < -0.1
