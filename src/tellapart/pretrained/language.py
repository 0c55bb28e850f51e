"""A pretrained vision-language model, with its processor."""

from functools import cached_property, partial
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


def log_odds(logits: Tensor) -> Tensor:
    """From the logits of `VisionLanguageModel.yes_and_no`, which are the last two dimensions."""
    yes, no = logits.float().logsumexp(-1).unbind(-1)
    return yes - no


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

    @property
    def has_chat_template(self) -> bool:
        return bool(getattr(self.processor, "chat_template", None))

    @cached_property
    def lead(self) -> str:
        """What the template puts between the prompt and the answer."""
        asked, answered = self.chat("?"), self.chat("?", answer="\0")
        return answered[len(asked) : answered.rindex("\0")] if answered.startswith(asked) else ""

    @cached_property
    def yes_and_no(self) -> tuple[list[int], Tensor]:
        """The tokens that both answers start with, and the next: (yes or no, capital or not)."""
        encode = partial(self.processor.tokenizer.encode, add_special_tokens=False)
        answers = [encode(self.lead + word) for word in ("Yes", "yes", "No", "no")]
        places = enumerate(zip(*answers, strict=False))
        first = next((place for place, tokens in places if len(set(tokens)) > 1), 0)
        telling = torch.tensor([answer[first] for answer in answers], device=self.device)
        return answers[0][:first], telling.view(2, 2)

    def as_text(self, text: str) -> str:
        """With a space inside each marker, such as <image>, that would steer the model."""
        for marker in self._markers:
            text = text.replace(marker, f"{marker[0]} {marker[1:]}")
        return text

    @cached_property
    def _markers(self) -> list[str]:
        added = self.processor.tokenizer.get_added_vocab()
        return [token for token in added if len(token) > 2 and token[0] in "<["]

    def chat(self, prompt: str, answer: str | None = None) -> str:
        """The text that asks the prompt about one image, in the model's own template."""
        if not self.has_chat_template:
            raise ModelError(f"{self.source.name} has no chat template. Use its instruct version.")
        question = [{"type": "image"}, {"type": "text", "text": prompt}]
        turns = [{"role": "user", "content": question}]
        if answer is not None:
            turns.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        return str(self.processor.apply_chat_template(turns, add_generation_prompt=answer is None))

    def inputs(self, image: Image.Image, prompt: str, opening: str = "") -> Any:
        """What ``generate`` takes. A model with no chat template, such as BLIP, gets no prompt."""
        options = {"return_tensors": "pt", "input_data_format": "channels_first"}
        if self.has_chat_template:
            tokenizer, text = self.processor.tokenizer, self.chat(prompt)
            text += self.lead + opening if opening else ""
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
        self, image: Image.Image, prompt: str, max_tokens: int, opening: str = "", **options: Any
    ) -> list[str]:
        """The model's own answers, or what it adds to their ``opening``."""
        inputs = self.inputs(image, prompt, opening)
        with transformers_silenced():
            tokens = self.model.generate(**inputs, max_new_tokens=max_tokens, **options)
        asked = inputs.get("input_ids", tokens[:, :0])[0]
        if torch.equal(tokens[0, : len(asked)], asked):  # most models repeat the question
            tokens = tokens[:, len(asked) :]
        return list(self.processor.batch_decode(tokens, skip_special_tokens=True))

    def yes_log_odds(self, image: Image.Image, question: str) -> float:
        inputs, (shared, telling) = self.inputs(image, question), self.yes_and_no
        start = inputs["input_ids"].shape[1]

        def allowed(_row: int, so_far: Tensor) -> list[int]:
            return shared[len(so_far) - start :][:1] or telling.flatten().tolist()

        with transformers_silenced():
            output = self.model.generate(
                **inputs,
                max_new_tokens=len(shared) + 1,
                do_sample=False,
                num_beams=1,
                prefix_allowed_tokens_fn=allowed,
                output_logits=True,
                return_dict_in_generate=True,
            )
        return float(log_odds(output.logits[-1][0, telling]))

    def image_embeddings(self, pixels: Tensor) -> Tensor:
        """The frozen tower's output for one image, as the language model reads it."""
        output = self.model.get_image_features(pixels.to(self.device, self.model.dtype))
        embeddings: Tensor = output.pooler_output[0]
        return embeddings
