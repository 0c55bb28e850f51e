import pytest
from safetensors.torch import load_file
from trl import SFTTrainer

from examples import sft


def test_the_example_weighs_each_captions_loss(tiny, scenes, tmp_path):
    model = tiny("idefics3")
    arguments = [f"{scenes}/metadata.jsonl", f"--out={tmp_path}", "--steps=2", f"--model={model}"]
    trainer = sft.main(arguments)
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (model, tmp_path))
    assert any(not weight.equal(after[name]) for name, weight in before.items())
    assert len(trainer.train_dataset) == 48 * 5

    def batch_of(rows):
        return trainer.data_collator([trainer.train_dataset[row] for row in rows])

    def trls_own(row):
        """The loss of one caption, and its number of tokens."""
        batch = batch_of([row])
        del batch["weights"]
        tokens = int((batch["labels"] != sft.IGNORED).sum())
        return SFTTrainer.compute_loss(trainer, trainer.model, batch).item() * tokens, tokens

    losses, tokens = zip(*map(trls_own, range(5)), strict=True)
    weights = list(trainer.train_dataset["weight"])[:5]
    weighted = sum(w * loss for w, loss in zip(weights, losses, strict=True)) / sum(tokens)
    found = trainer.compute_loss(trainer.model, batch_of(range(5))).item()
    assert found == pytest.approx(weighted, rel=1e-4)
    assert min(weights) == 0.75 < max(weights)
    assert found != pytest.approx(sum(losses) / sum(tokens), rel=0.01)
