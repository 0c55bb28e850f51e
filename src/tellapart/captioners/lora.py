"""LoRA on a pretrained captioner's language model, stored as peft stores it."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save

from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.config.schema import ModelConfig
from tellapart.errors import DependencyError
from tellapart.storage import write_bytes, write_json
from tellapart.vision.encoders import EncoderSpec

DESCRIPTION, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
LINEAR_LAYERS = r".*(text_model|language_model)\..*_proj"
PEFT_PREFIX = "base_model.model."


def add_adapter(captioner: PretrainedCaptioner, config: ModelConfig) -> None:
    peft = import_peft()
    settings = peft.LoraConfig(
        r=config.lora_rank,
        lora_alpha=2 * config.lora_rank,
        lora_dropout=config.dropout,
        target_modules=LINEAR_LAYERS,
    )
    peft.inject_adapter_in_model(settings, captioner.model)
    for weight in captioner.parameters():
        if weight.requires_grad:  # small steps would vanish in half precision
            weight.data = weight.data.float()


def save_adapter(captioner: PretrainedCaptioner, base: EncoderSpec, folder: Path) -> None:
    weights = _adapter_weights(captioner)
    write_bytes(folder / WEIGHTS, save(weights))
    settings = captioner.model.peft_config["default"].to_dict()
    origin = {"base_model_name_or_path": base.name, "inference_mode": True}
    write_json(folder / DESCRIPTION, settings | origin)


def load_adapter(captioner: PretrainedCaptioner, folder: Path) -> None:
    stored = load_file(folder / WEIGHTS)
    for name, weight in _adapter_weights(captioner).items():
        weight.copy_(stored[name])


def import_peft() -> Any:
    try:
        import peft
    except ImportError as error:
        raise DependencyError(
            "Fine-tuned models need peft: pip install 'tellapart[lora]'"
        ) from error
    return peft


def _adapter_weights(captioner: PretrainedCaptioner) -> dict[str, Any]:
    weights = import_peft().get_peft_model_state_dict(captioner.model, save_embedding_layers=False)
    return {PEFT_PREFIX + name: weight for name, weight in weights.items()}
