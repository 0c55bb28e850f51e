"""A pretrained vision-language model as a captioner, with LoRA stored as peft stores it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from PIL import Image
from safetensors.torch import load_file, save
from torch import Tensor

from tellapart.core.config import SMOLVLM
from tellapart.core.config.schema import Config
from tellapart.core.errors import ConfigError, DependencyError
from tellapart.core.storage import write_bytes, write_json
from tellapart.models.captioners.base import Blueprint, Captioner, Memory, State
from tellapart.models.features.encoders import BUILTIN, EncoderSpec
from tellapart.models.features.images import ImageBatch
from tellapart.models.pretrained.decoder import CachedDecoder, as_cache, keys_and_values
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.language import (
    PREFIX_CACHED_FAMILIES,
    VisionLanguageModel,
    is_prefix_cached,
)
from tellapart.text.codec import Codec
from tellapart.text.vocabulary import FIRST_WORD, Vocabulary

ADAPTER_DESCRIPTION, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
LINEAR_LAYERS = r".*(text_model|language_model)\..*_proj"
PEFT_PREFIX = "base_model.model."


class LoraCaptioner(Captioner):
    """Its memory is the keys and values of the prompt, made once for all of an image's captions."""

    captions_per_pass = 32
    keeps_a_listener = False

    def __init__(self, pretrained: VisionLanguageModel, prompt: str) -> None:
        super().__init__()
        self.model, self._decoder = pretrained.model, CachedDecoder(pretrained)
        self.codec = self._decoder.codec
        self._prompt = pretrained.inputs(Image.new("RGB", (64, 64)), prompt)["input_ids"][0]

    @classmethod
    def check(cls, config: Config) -> None:
        _import_peft()
        name = config.features.encoder
        if config.features.file or name == BUILTIN or not is_prefix_cached(ModelRef.find(name)):
            raise ConfigError(
                'With model.kind = "pretrained", features.encoder names the model to fine-tune, of '
                f"the family {' or '.join(PREFIX_CACHED_FAMILIES)}, such as {SMOLVLM}. "
                f"{config.features.file or name} is not one."
            )

    @classmethod
    def untrained(cls, plan: Blueprint, images: ImageBatch, tokens: Iterable[int]) -> Self:
        return cls._with_adapter(plan)

    @classmethod
    def load(cls, plan: Blueprint, folder: Path, description: Mapping[str, Any]) -> Self:
        captioner, stored = cls._with_adapter(plan), load_file(folder / ADAPTER_WEIGHTS)
        for name, weight in captioner._adapter_weights().items():
            weight.copy_(stored[name])
        return captioner

    def save(self, folder: Path, encoder: EncoderSpec) -> dict[str, Any]:
        write_bytes(folder / ADAPTER_WEIGHTS, save(self._adapter_weights()))
        settings = self.model.peft_config["default"].to_dict()
        origin = {"base_model_name_or_path": encoder.name, "inference_mode": True}
        write_json(folder / ADAPTER_DESCRIPTION, settings | origin)
        return {}

    def codec_for(self, vocabulary: Vocabulary) -> Codec:
        return self.codec

    @classmethod
    def _with_adapter(cls, plan: Blueprint) -> Self:
        """The model that encodes the images, with an untrained adapter on its language model."""
        peft, config = _import_peft(), plan.config.model
        base = VisionLanguageModel(plan.encoder.source, plan.device, plan.config.precision)
        captioner = cls(base, config.prompt)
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
        return captioner

    def _adapter_weights(self) -> dict[str, Tensor]:
        weights = _import_peft().get_peft_model_state_dict(self.model, save_embedding_layers=False)
        return {PEFT_PREFIX + name: weight for name, weight in weights.items()}

    def weights(self) -> dict[str, Tensor]:
        return {name: w.detach() for name, w in self.named_parameters() if w.requires_grad}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        for name, weight in self.weights().items():
            weight.copy_(weights[name])

    def encode(self, images: ImageBatch) -> Memory:
        # The prompt's last token is kept back, to stand for the END that starts a caption.
        return self._decoder.read_images(self._prompt[:-1], images.regions)

    def next_logits(self, state: State, tokens: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        cache = as_cache(state.history or _for_each_caption(state.memory, tokens.shape[1]))
        states = self._decoder.read(self._ids(tokens[..., None], state.position), cache)
        return self._decoder.logits(states[:, 0]).unflatten(0, tokens.shape), keys_and_values(cache)

    def forced_logits(self, memory: Memory, inputs: Tensor, mask: Tensor) -> Tensor:
        cache = as_cache(_for_each_caption(memory, inputs.shape[1]))
        states = self._decoder.read(self._ids(inputs, 0), cache)
        return self._decoder.logits(states[mask.flatten(0, 1)])

    def _ids(self, tokens: Tensor, position: int) -> Tensor:
        ids = (tokens.flatten(0, 1) - FIRST_WORD).clamp(min=0)  # what follows END is never used
        if position == 0:
            ids[:, 0] = self._prompt[-1]
        return ids


def _for_each_caption(memory: Memory, captions: int) -> Memory:
    return tuple(part.repeat_interleave(captions, dim=0) for part in memory)


def _import_peft() -> Any:
    try:
        import peft
    except ImportError as error:
        raise DependencyError(
            "Fine-tuned models need peft: pip install 'tellapart[lora]'"
        ) from error
    return peft
