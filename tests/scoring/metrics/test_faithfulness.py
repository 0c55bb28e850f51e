import pytest

import tellapart
from tellapart import TellapartWarning
from tellapart.captioning import opening
from tellapart.captioning.backends.vqa import VqaModel

TRUE, FALSE = "A red mug on a table.", "A dog on a red sofa."
REFERENCES = {f"scene-000{n}.png": [TRUE] for n in range(3)}


@pytest.fixture(autouse=True)
def checker(tiny, monkeypatch, tmp_path):
    def answer(_, questions):
        yield {question: -8.0 if "dog" in question.text else 8.0 for question in questions}

    monkeypatch.setenv("TELLAPART_CACHE", str(tmp_path))
    monkeypatch.setattr(opening, "CHECKER", tiny("blip_vqa"))
    monkeypatch.setattr(VqaModel, "answer", answer)


def test_it_is_the_mean_over_sentences_and_comes_with_length_and_recall(scenes):
    said = dict(zip(REFERENCES, [TRUE, FALSE, f"{TRUE} {FALSE}"], strict=True))
    scores = tellapart.score(
        REFERENCES, said, metrics="faithfulness", images=scenes, per_image=True
    )
    true, false, both = (row["faithfulness"] for row in scores.systems[0].per_image.values())
    assert false < 15 < 85 < true
    assert both == pytest.approx((true + false) / 2)
    assert set(scores.systems[0].scores) == {"faithfulness", "length", "rouge_l"}


def test_without_its_images_the_other_scores_stay():
    with pytest.warns(TellapartWarning, match="were not found"):
        scores = tellapart.score(
            REFERENCES, dict.fromkeys(REFERENCES, TRUE), metrics="faithfulness"
        )
    assert set(scores.systems[0].scores) == {"length", "rouge_l"}
