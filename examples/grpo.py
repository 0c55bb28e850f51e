"""Tune a vision-language model with TRL's GRPO on DCR's reward and a listener's.

pip install 'tellapart[lora]' trl
python examples/grpo.py runs/demo/still-lifes/metadata.jsonl --out models/grpo

Each line of the file has "file_name", and "captions" as a list. If it has a "split", only the
lines of "train" are used.
"""

import argparse
import json
from pathlib import Path

import torch
from datasets import Dataset, Image, List
from peft import LoraConfig
from transformers import AutoProcessor
from trl import GRPOConfig, GRPOTrainer

import tellapart
from tellapart.integrations.trl import DcrReward, ListenerReward

QUESTION = [{"role": "user", "content": "Describe this photo in one sentence."}]


def rows_of(metadata: Path) -> Dataset:
    records = map(json.loads, metadata.read_text(encoding="utf-8").splitlines())
    captions = {
        record["file_name"]: record["captions"]
        for record in records
        if record.get("split", "train") == "train"
    }
    similar = tellapart.find_similar(metadata, by="cider", k=3).neighbours  # within each split
    rows = [
        {
            "prompt": QUESTION,
            "image": str(metadata.parent / name),
            "references": captions[name],
            "similar_references": [text for other in similar[name] for text in captions[other]],
            "look_alikes": [str(metadata.parent / other) for other in similar[name]],
        }
        for name in captions
    ]
    return (
        Dataset.from_list(rows)
        .cast_column("image", Image())
        .cast_column("look_alikes", List(Image()))
    )


def main(arguments: list[str] | None = None) -> GRPOTrainer:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("metadata", type=Path)
    parser.add_argument("--out", required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--listener", default="google/siglip-base-patch16-224")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args(arguments)

    rows, has_gpu = rows_of(options.metadata), torch.cuda.is_available()
    settings = GRPOConfig(
        output_dir=options.out,
        max_steps=options.steps,
        num_generations=4,
        per_device_train_batch_size=8,
        max_completion_length=32,
        learning_rate=5e-5,
        reward_weights=[1.0, 5.0],  # cosines vary less than CIDEr does
        bf16=has_gpu,
        use_cpu=not has_gpu,
        report_to="none",
    )
    trainer = GRPOTrainer(
        model=options.model,
        reward_funcs=[
            DcrReward(tellapart.idf_table(list(rows["references"]))),
            ListenerReward(options.listener),
        ],
        args=settings,
        train_dataset=rows,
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
