"""Tune a vision-language model in TRL's supervised trainer, with DCR's weight on each caption.

pip install 'tellapart[lora]' trl
python examples/sft.py runs/demo/still-lifes/metadata.jsonl --out models/sft

Each line of the file has "file_name", and "captions" as a list. If it has a "split", only the
lines of "train" are used.
"""

import argparse
import json
from pathlib import Path

import torch
from datasets import Dataset, Image
from peft import LoraConfig
from torch.nn.functional import cross_entropy
from transformers import AutoProcessor
from trl import SFTConfig, SFTTrainer

import tellapart

QUESTION = [{"role": "user", "content": "Describe this photo in one sentence."}]
IGNORED = -100  # the label of the prompt and of padding


class WeightedTrainer(SFTTrainer):
    """Multiplies each row's loss by the dataset's column "weight"."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        collate = self.data_collator
        self.data_collator = lambda rows: {
            "weights": torch.tensor([row["weight"] for row in rows]),
            **collate(rows),
        }

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        weights, labels = inputs.pop("weights"), inputs.pop("labels")[:, 1:]
        outputs = model(**inputs, use_cache=False)
        scored = labels != IGNORED
        losses = cross_entropy(outputs.logits[:, :-1][scored], labels[scored], reduction="none")
        total = (weights[:, None].expand_as(labels)[scored] * losses).sum()
        loss = total / (num_items_in_batch or scored.sum())
        return (loss, outputs) if return_outputs else loss


def rows_of(metadata: Path) -> Dataset:
    """A row for each caption."""
    records = map(json.loads, metadata.read_text(encoding="utf-8").splitlines())
    rows = Dataset.from_list(
        [
            {
                "file_name": record["file_name"],
                "image": str(metadata.parent / record["file_name"]),
                "prompt": QUESTION,
                "completion": [{"role": "assistant", "content": caption}],
            }
            for record in records
            if record.get("split", "train") == "train"
            for caption in record["captions"]
        ]
    ).cast_column("image", Image())
    weights = tellapart.dcr_weights(rows, id_field="file_name", reference_field="completion")
    return rows.add_column("weight", weights)


def main(arguments: list[str] | None = None) -> WeightedTrainer:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("metadata", type=Path)
    parser.add_argument("--out", required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args(arguments)

    has_gpu = torch.cuda.is_available()
    settings = SFTConfig(
        output_dir=options.out,
        max_steps=options.steps,
        learning_rate=1e-4,
        remove_unused_columns=False,  # or the weights would be dropped
        average_tokens_across_devices=False,  # compute_loss divides by its own process's count
        bf16=has_gpu,
        use_cpu=not has_gpu,
        report_to="none",
    )
    trainer = WeightedTrainer(
        model=options.model,
        args=settings,
        train_dataset=rows_of(options.metadata),
        processing_class=AutoProcessor.from_pretrained(options.model, do_image_splitting=False),
        peft_config=LoraConfig(target_modules=r".*(text_model|language_model)\..*_proj"),
    )
    trainer.train()
    # Whole and not as an adapter, so that `tellapart caption --model` opens it.
    trainer.model.merge_and_unload().save_pretrained(options.out)
    trainer.processing_class.save_pretrained(options.out)
    return trainer


if __name__ == "__main__":
    main()
