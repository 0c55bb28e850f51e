from dataclasses import dataclass

import numpy as np
import pytest

from tellapart.api.score import score
from tellapart.core.errors import DataError, ModelError, TellapartWarning
from tellapart.scoring import corpus

IMAGES = 30
REFERENCES = {i: [f"picture {i}"] for i in range(IMAGES)}
CANDIDATES = {i: f"image {i}" for i in range(IMAGES)}
SETS = {i: [(i + 1) % IMAGES, (i + 7) % IMAGES] for i in range(IMAGES)}
COSINES = np.random.default_rng(0).integers(-8, 9, (IMAGES, IMAGES)) / 10 + 0.2 * np.eye(IMAGES)


@dataclass
class TableJudge:
    table: np.ndarray
    is_clip: bool = False
    name: str = "table"

    def scores(self, captions):
        self.last_caption = captions[-1]
        return self.table[[int(caption.split()[-1]) for caption in captions]]


@pytest.mark.parametrize("images", [range(IMAGES), range(3, IMAGES, 2)])
def test_recall_and_lookalike_equal_a_plain_count(monkeypatch, images):
    monkeypatch.setattr(corpus, "_BATCH_SCORES", 4 * IMAGES)
    candidates = {i: CANDIDATES[i] for i in images}
    result = score(REFERENCES, candidates, similar=SETS, judge=TableJudge(COSINES), subset=True)
    ranks = [sum(COSINES[i, j] >= COSINES[i, i] for j in images) for i in images]
    for k in (1, 5, 10):
        assert result[f"r{k}"] == pytest.approx(100 * np.mean([rank <= k for rank in ranks]))
    wins = [all(COSINES[i, i] > COSINES[i, j] for j in SETS[i]) for i in images]
    assert result["lookalike"] == pytest.approx(100 * np.mean(wins))
    assert "clipscore" not in result
    assert "judge:table" in result.signature


def test_ties_count_against_the_system():
    result = score(REFERENCES, CANDIDATES, similar=SETS, judge=TableJudge(np.ones_like(COSINES)))
    assert (result["r10"], result["lookalike"]) == (0, 0)


def test_clipscore_needs_clip_and_uses_the_papers_prompt():
    clip = TableJudge(COSINES, is_clip=True)
    expected = 250 * np.maximum(COSINES.diagonal(), 0).mean()
    assert score(REFERENCES, CANDIDATES, judge=clip)["clipscore"] == pytest.approx(expected)
    assert clip.last_caption == "A photo depicts image 29"
    with pytest.warns(TellapartWarning, match="for CLIP only"):
        result = score(REFERENCES, CANDIDATES, judge=TableJudge(COSINES), metrics="r1,clipscore")
    assert list(result) == ["r1"]


@pytest.mark.parametrize("table", [COSINES[:, :5], COSINES * np.nan])
def test_a_broken_judge_is_refused(table):
    with pytest.raises(ModelError, match="The judge table gave"):
        score(REFERENCES, CANDIDATES, judge=TableJudge(table))


def test_missing_images_are_named_before_a_model_loads(tmp_path):
    with pytest.raises(DataError, match=r"30 of the 30 images.*--images"):
        score(REFERENCES, CANDIDATES, images=tmp_path, metrics="recall")
