"""`dcr_weights` and `similar_references`, on rows as other trainers hold them."""

import random
from itertools import chain
from statistics import mean

import datasets
import pytest

import tellapart
from tellapart import ConfigError, DataError, TellapartWarning
from tests import toys
from tests.text.ngrams.plain import plain_cider

CAPTIONS = toys.random_captions(9, seed=5)
WORDS = [[text.split() for text in own] for own in CAPTIONS]
NEXT_TWO = {row: [(row + 1) % 9, (row + 2) % 9] for row in range(9)}


def equation_7(sets, lambda_w=1.5, alpha_w=0.75):
    g = plain_cider(WORDS)
    for row, own in enumerate(WORDS):
        v = [mean(g(c, r) for other in sets[row] for r in WORDS[other]) for c in own]
        yield pytest.approx([lambda_w - alpha_w * value / max(v) for value in v])


def test_given_sets_give_equation_7_and_their_captions():
    found = tellapart.dcr_weights(CAPTIONS, similar=NEXT_TWO, lambda_w=2, alpha_w=1)
    assert found == list(equation_7(NEXT_TWO, 2, 1))
    nearest = tellapart.similar_references(CAPTIONS, similar=NEXT_TWO, k=1)
    assert nearest == [*CAPTIONS[1:], CAPTIONS[0]]


def test_without_sets_the_five_nearest_by_cider_count():
    g, sets = plain_cider(WORDS), {}
    for row, own in enumerate(WORDS):
        near = {j: mean(g(c, r) for c in own for r in WORDS[j]) for j in range(9) if j != row}
        sets[row] = sorted(near, key=near.get, reverse=True)[:5]
    assert tellapart.dcr_weights(CAPTIONS) == list(equation_7(sets))
    expected = [[text for j in sets[row] for text in CAPTIONS[j]] for row in sets]
    assert tellapart.similar_references(CAPTIONS) == expected


@pytest.mark.parametrize("as_chat", [False, True])
def test_a_shuffled_dataset_with_a_row_a_caption_gets_each_its_own(as_chat):
    weights, references = tellapart.dcr_weights(CAPTIONS), tellapart.similar_references(CAPTIONS)
    places = [(row, n) for row, own in enumerate(CAPTIONS) for n in range(len(own))]
    said = [CAPTIONS[row][n] for row, n in places]
    question = {"role": "user", "content": "What is it?"}
    chats = [[question, {"role": "assistant", "content": text}] for text in said]
    order = random.Random(0).sample(range(len(places)), len(places))
    columns = {"photo_id": [row for row, _ in places], "image": ["never opened.jpg"] * len(said)}
    columns |= {"messages": chats} if as_chat else {"text": said}
    rows = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image()).select(order)
    places = [places[row] for row in order]
    assert tellapart.dcr_weights(rows) == pytest.approx([weights[row][n] for row, n in places])
    found = tellapart.similar_references(rows)
    assert list(map(sorted, found)) == [sorted(references[row]) for row, _ in places]


def test_named_fields_and_stored_sets(tmp_path):
    rows = [{"sku": f"s{row}", "alts": own, "caption": "x y"} for row, own in enumerate(CAPTIONS)]
    sets = {f"s{row}": [f"s{other}" for other in others] for row, others in NEXT_TWO.items()}
    tellapart.SimilarSets(sets, "given").save(path := tmp_path / "sets.json")
    for form in rows, datasets.Dataset.from_list(rows):
        found = tellapart.dcr_weights(form, similar=path, id_field="sku", reference_field="alts")
        assert found == list(equation_7(NEXT_TWO))


def test_one_caption_an_image_draws_a_warning():
    with pytest.warns(TellapartWarning, match="id_field"):
        found = tellapart.dcr_weights(list(chain(*CAPTIONS)))
    assert {round(weight, 9) for weight in found} <= {0.75, 1.5}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("data/", {}, "give a list"),
        ([], {}, "give a list"),
        ({"train": CAPTIONS}, {}, "give a list"),
        ([*CAPTIONS, ["a", None]], {}, "row 10: a caption is missing"),
        ([*CAPTIONS, 3], {}, "row 10: the caption is 3"),
        (CAPTIONS[:3], {}, "at least 6 images"),
        (CAPTIONS, {"similar": {0: [1]}}, "has no set"),
        ([{"text": "a b"}], {"id_field": "sku"}, "no field sku"),
        ([{"text": "a b", "split": name} for name in ("train", "test")], {}, "train, test"),
    ],
)
def test_what_cannot_be_used_is_named(rows, options, message):
    for function in tellapart.dcr_weights, tellapart.similar_references:
        with pytest.raises(DataError, match=message):
            function(rows, **options)


def test_weights_cannot_be_negative():
    with pytest.raises(ConfigError, match="negative weight"):
        tellapart.dcr_weights(CAPTIONS, alpha_w=2)
