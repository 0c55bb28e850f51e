"""Tune a vision-language model with TRL's GRPO to describe pictures truly, and apart.

pip install 'tellapart[lora]' trl
python examples/grpo.py runs/demo/still-lifes/metadata.jsonl --out models/grpo

Each line of the file has "file_name", and "captions" as a list, which only find the look-alikes.
If it has a "split", only the lines of "train" are used. Both rewards read sentence by sentence,
so they suit long replies. CiderReward and DcrReward suit a reply as long as its references.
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
from tellapart.integrations.trl import ClaimReward, ListenerReward

PROMPT = "Describe this photo in a few sentences."
MOST_TOKENS = 200


def look_alikes_in(metadata: Path) -> dict[Path, list[Path]]:
    records = map(json.loads, metadata.read_text(encoding="utf-8").splitlines())
    names = [record["file_name"] for record in records if record.get("split", "train") == "train"]
    similar = tellapart.find_similar(metadata, by="cider", k=3).neighbours  # within each split
    folder = metadata.parent
    return {folder / name: [folder / other for other in similar[name]] for name in names}


def rows_of(look_alikes: dict[Path, list[Path]]) -> Dataset:
    prompt = [{"role": "user", "content": PROMPT}]
    rows = Dataset.from_list(
        [
            {"prompt": prompt, "image": str(image), "look_alikes": list(map(str, others))}
            for image, others in look_alikes.items()
        ]
    )
    return rows.cast_column("image", Image()).cast_column("look_alikes", List(Image()))


def trainer_for(rows: Dataset, model: str, listener: str, out: str, **changes) -> GRPOTrainer:
    has_gpu = torch.cuda.is_available()
    settings = {
        "num_generations": 4,
        "per_device_train_batch_size": 8,
        "max_completion_length": MOST_TOKENS,
        "learning_rate": 5e-5,
        "reward_weights": [1.0, 2.0],  # cosines vary less than the claims' value does
        "bf16": has_gpu,
        "use_cpu": not has_gpu,
        "report_to": "none",
    }
    return GRPOTrainer(
        model=model,
        reward_funcs=[ClaimReward(), ListenerReward(listener)],
        args=GRPOConfig(out, **settings | changes),
        train_dataset=rows,
        processing_class=AutoProcessor.from_pretrained(model, do_image_splitting=False),
        peft_config=LoraConfig(target_modules=r".*(text_model|language_model)\..*_proj"),
    )


def main(arguments: list[str] | None = None) -> GRPOTrainer:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("metadata", type=Path)
    parser.add_argument("--out", required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--listener", default="google/siglip-base-patch16-224")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args(arguments)

    rows = rows_of(look_alikes_in(options.metadata))
    trainer = trainer_for(
        rows, options.model, options.listener, options.out, max_steps=options.steps
    )
    trainer.train()
    # Whole and not as an adapter, so that `tellapart caption --model` opens it.
    trainer.model.merge_and_unload().save_pretrained(options.out)
    trainer.processing_class.save_pretrained(options.out)
    return trainer


if __name__ == "__main__":
    main()
