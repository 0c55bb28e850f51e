"""A pretrained vision-language model, with its processor."""

from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from tellapart.compute.devices import uses_bfloat16
from tellapart.errors import ConfigError, ModelError
from tellapart.pretrained.hub import Pretrained, transformers_silenced

# In these families an image becomes a fixed number of input embeddings, which can be stored.
# The tests compare each with the model's own `generate`.
STEPWISE_FAMILIES = ("idefics3", "llava")


def is_stepwise(source: Pretrained) -> bool:
    description = source.read_json("config.json")
    has_fixed_size = description.get("vision_config", {}).get("model_type") != "pixtral"
    return description.get("model_type") in STEPWISE_FAMILIES and has_fixed_size


class VisionLanguageModel:
    """Loads its weights on first use."""

    def __init__(self, source: Pretrained, device: torch.device, precision: str = "auto") -> None:
        self.source = source
        self.precision = precision
        self.device = device

    @cached_property
    def model(self) -> Any:
        dtype = "bfloat16" if uses_bfloat16(self.precision, self.device) else "float32"
        model = self.source.load_model("AutoModelForImageTextToText", dtype)
        return model.to(self.device).requires_grad_(False)

    @cached_property
    def processor(self) -> Any:
        preprocessing = self.source.image_preprocessing()
        options: dict[str, Any] = {}
        if "do_image_splitting" in preprocessing:  # tiles would cost up to 17 times as much
            options["do_image_splitting"] = False
            if "max_image_size" in preprocessing:
                options["size"] = preprocessing["max_image_size"]
        return self.source.load("AutoProcessor", **options)

    def chat(self, prompt: str, answer: str | None = None) -> str:
        """The text that asks the prompt about one image, in the model's own template."""
        if not self.processor.chat_template:
            raise ModelError(f"{self.source.name} has no chat template. Use its instruct version.")
        question = [{"type": "image"}, {"type": "text", "text": prompt}]
        turns = [{"role": "user", "content": question}]
        if answer is not None:
            turns.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        return str(self.processor.apply_chat_template(turns, add_generation_prompt=answer is None))

    def inputs(self, image: Image.Image, prompt: str) -> Any:
        """What ``generate`` takes. A model with no chat template, such as BLIP, gets no prompt."""
        options = {"return_tensors": "pt", "input_data_format": "channels_first"}
        if getattr(self.processor, "chat_template", None):
            tokenizer, text = self.processor.tokenizer, self.chat(prompt)
            for marker in getattr(self.processor, "image_token", None), tokenizer.eos_token:
                if marker and str(marker) in prompt:
                    raise ConfigError(f"The prompt cannot hold {marker}, which the model reserves.")
            has_start = bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)
            inputs = self.processor(
                images=[image], text=[text], add_special_tokens=not has_start, **options
            )
        else:
            inputs = self.processor(images=[image], **options)
        return inputs.to(self.device, self.model.dtype)

    def generate(
        self, image: Image.Image, prompt: str, max_tokens: int, **options: Any
    ) -> list[str]:
        """The model's own answers."""
        inputs = self.inputs(image, prompt)
        with transformers_silenced():
            tokens = self.model.generate(**inputs, max_new_tokens=max_tokens, **options)
        asked = inputs.get("input_ids", tokens[:, :0])[0]
        if torch.equal(tokens[0, : len(asked)], asked):  # most models repeat the question
            tokens = tokens[:, len(asked) :]
        return list(self.processor.batch_decode(tokens, skip_special_tokens=True))

    def image_embeddings(self, pixels: Tensor) -> Tensor:
        """The frozen tower's output for one image, as the language model reads it."""
        output = self.model.get_image_features(pixels.to(self.device, self.model.dtype))
        embeddings: Tensor = output.pooler_output[0]
        return embeddings
