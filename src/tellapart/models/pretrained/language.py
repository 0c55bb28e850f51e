"""A pretrained vision-language model, with its processor."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from tellapart.core.config import CAPTION_MODEL
from tellapart.core.errors import ConfigError, ModelError
from tellapart.models.batches import Batcher
from tellapart.models.devices import resolve_precision, within_memory
from tellapart.models.pretrained.families import (
    CAPTIONING_FAMILIES,
    Captioning,
    Prompting,
    family_of,
    load_processor,
)
from tellapart.models.pretrained.hub import ModelRef
from tellapart.models.pretrained.packing import INT8, pack
from tellapart.text.sentences import LEAD_IN_WORDS
from tellapart.text.wrappers import end_of_reasoning, has_reasoning, without_wrappers

# In these families an image becomes a fixed number of input embeddings, which can be stored.
# The tests compare each with the model's own `generate`.
PREFIX_CACHED_FAMILIES = ("idefics3", "llava")
MOST_REASONING = 1024  # tokens, after which the model is made to answer
_THINKING_SWITCHES = ("enable_thinking", "thinking")  # variables of chat templates
# These replace what a model's generation config says.
_ONE_TEXT = {"num_return_sequences": 1, "return_dict_in_generate": False}


class Prompt(NamedTuple):
    image: Image.Image
    text: str
    opening: str = ""  # of the reply


# From the places of some prompts in their batch, to the options of `generate` for those.
Options = Callable[[Sequence[int]], dict[str, Any]]


def is_prefix_cached(source: ModelRef) -> bool:
    description = source.read_json("config.json")
    has_fixed_size = description.get("vision_config", {}).get("model_type") != "pixtral"
    return description.get("model_type") in PREFIX_CACHED_FAMILIES and has_fixed_size


def captioning_precision(source: ModelRef, precision: str, device: torch.device) -> str:
    """As in training, except that a card without bfloat16 gets float16: no gradient can vanish."""
    description = source.read_json("config.json")
    width = description.get("text_config", description).get("hidden_size", 0)
    chosen = resolve_precision(precision, device, width)
    is_older_gpu = (precision, chosen, device.type) == ("auto", "float32", "cuda")
    overflows = "gemma" in family_of(source)
    return "float16" if is_older_gpu and not overflows else chosen


def log_odds(logits: Tensor) -> Tensor:
    """From the logits of `VisionLanguageModel.yes_and_no`, which are the last two dimensions."""
    yes, no = logits.float().logsumexp(-1).unbind(-1)
    return yes - no


class VisionLanguageModel:
    """Loads its weights on first use."""

    auto_class = "AutoModelForImageTextToText"

    def __init__(
        self, source: ModelRef, device: torch.device, precision: str = "auto", packed: bool = False
    ) -> None:
        """A ``packed`` model is faster on a CPU, and cannot be trained."""
        self.source, self._is_packed = source, packed
        self.precision = resolve_precision(precision, device)
        self.device = device
        self.batcher = Batcher(device)

    @cached_property
    def model(self) -> Any:
        model = self.source.load_model(self.auto_class, self.precision.replace(INT8, "float32"))
        with within_memory(f"{self.source.name} is too large for {self.device}."):
            model = model.to(self.device).requires_grad_(False)
        if self._is_packed:
            pack(model, self.precision)
        return model

    @cached_property
    def processor(self) -> Any:
        return load_processor(self.source)

    @cached_property
    def captioning(self) -> Captioning | None:
        """How to prompt it if it has no chat template. Nothing if it has one."""
        if self._template:
            return None
        if (family := family_of(self.source)) not in CAPTIONING_FAMILIES:
            raise ModelError(
                f"{self.source.name} has no chat template, and no prompt is known for its family, "
                f"{family}. Use its instruct version, if it has one."
            )
        return CAPTIONING_FAMILIES[family]

    @property
    def answers_in_batches(self) -> bool:
        """A batch is cut at its first sentences, which would be those of a model's reasoning."""
        is_default = self.source.name == CAPTION_MODEL  # known without loading its tokenizer
        return is_prefix_cached(self.source) and (is_default or not self.may_reason)

    @property
    def may_reason(self) -> bool:
        return has_reasoning(" ".join([self._template, *self._added_tokens]))

    @property
    def _template(self) -> str:
        return str(getattr(self.processor, "chat_template", None) or "")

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

    def single_tokens(self, words: Iterable[str]) -> list[int]:
        """Of those words that are one token, with a space before them or without."""
        encode = partial(self.processor.tokenizer.encode, add_special_tokens=False)
        spellings = (encode(space + word) for word in words for space in ("", " "))
        return [tokens[0] for tokens in spellings if len(tokens) == 1]

    @cached_property
    def lead_ins(self) -> list[list[int]]:
        """The tokens that a caption cannot have at each of its first places."""
        return [self.single_tokens([*words, *map(str.title, words)]) for words in LEAD_IN_WORDS]

    def as_text(self, text: str) -> str:
        """With a space inside each marker, such as <image>, that would steer the model."""
        for marker in self._markers:
            text = text.replace(marker, f"{marker[0]} {marker[1:]}")
        return text

    @cached_property
    def _markers(self) -> list[str]:
        return [token for token in self._added_tokens if len(token) > 2 and token[0] in "<["]

    @cached_property
    def _added_tokens(self) -> dict[str, int]:
        with self.source.running():
            return dict(self.processor.tokenizer.get_added_vocab())

    def chat(self, prompt: str, answer: str | None = None) -> str:
        """The text that asks the prompt about one image, up to where the answer starts or ends."""
        text = self._templated(prompt, answer)
        return text + _closing(self._thought) if answer is None else text

    def _templated(self, prompt: str, answer: str | None = None) -> str:
        if not self._template:
            raise ModelError(f"{self.source.name} has no chat template. Use its instruct version.")
        question = [{"type": "image"}, {"type": "text", "text": prompt}]
        turns = [{"role": "user", "content": question}]
        if answer is not None:
            turns.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        off = {name: False for name in _THINKING_SWITCHES if name in self._template}
        with self.source.running():
            return str(
                self.processor.apply_chat_template(
                    turns, add_generation_prompt=answer is None, **off
                )
            )

    @cached_property
    def _thought(self) -> str:
        """What follows the prompt, if the template starts reasoning that cannot be turned off."""
        after = self._templated("\0").rpartition("\0")[2]
        return after if end_of_reasoning(after) else ""

    def inputs(self, image: Image.Image, prompt: str, opening: str = "") -> Any:
        """What ``generate`` takes to answer at once."""
        return self._inputs([Prompt(image, prompt, opening)])

    def _inputs(self, prompts: Sequence[Prompt]) -> Any:
        """Without a chat template, all must have the same text."""
        with self.source.running():
            tokenizer, images = self.processor.tokenizer, [prompt.image for prompt in prompts]
            for marker in getattr(self.processor, "image_token", None), tokenizer.eos_token:
                if marker and any(str(marker) in prompt.text for prompt in prompts):
                    raise ConfigError(f"The prompt cannot hold {marker}, which the model reserves.")
            if self.captioning:
                (text,) = {prompt.text for prompt in prompts}
                return self._captioning_inputs(images, text, self.captioning.prompting)
            texts = [self.chat(text) + (start and self.lead + start) for _, text, start in prompts]
            return self._chat_inputs(images, texts)

    def _chat_inputs(self, images: Sequence[Image.Image], texts: list[str]) -> Any:
        start = self.processor.tokenizer.bos_token
        options = {"text": texts, "add_special_tokens": not (start and texts[0].startswith(start))}
        if len(images) == 1:
            return self._processed(images, **options)
        each_alone = [[image] for image in images]
        inputs = self._processed(each_alone, padding=True, padding_side="left", **options)
        # A repetition penalty counts padding too, so pad with a token that the row has anyway.
        tokens = inputs["input_ids"]
        inputs["input_ids"] = tokens.where(inputs["attention_mask"].bool(), tokens[:, -1:])
        return inputs

    def _captioning_inputs(
        self, images: Sequence[Image.Image], prompt: str, prompting: Prompting
    ) -> Any:
        if prompt and prompting is Prompting.TASK:
            inputs = self._processed(images, text=[prompt] * len(images))
            inputs.pop("labels", None)  # PaliGemma's processor makes them, for training
            return inputs
        inputs, tokenizer = self._processed(images), self.processor.tokenizer
        if prompt and prompting is Prompting.DECODER_OPENING:  # `generate` adds the start token
            tokens = tokenizer.encode(prompt, add_special_tokens=False)
            inputs["decoder_input_ids"] = torch.tensor([tokens] * len(images), device=self.device)
        elif prompt:  # the tokenizer ends the text. BLIP's `generate` drops that token, GIT's not
            tokens = tokenizer.encode(prompt)[: None if family_of(self.source) == "blip" else -1]
            inputs["input_ids"] = torch.tensor([tokens] * len(images), device=self.device)
        return inputs

    def _processed(self, images: Sequence[object], **text: Any) -> Any:
        options = {"return_tensors": "pt", "input_data_format": "channels_first"}
        return self.processor(images=images, **text, **options).to(self.device, self.model.dtype)

    def replies(self, prompts: Sequence[Prompt], max_tokens: int, options: Options) -> list[str]:
        """The model's answers, or what it adds to their openings. Reasoning is left out."""
        said: dict[int, str] = {}

        def reply(rows: Sequence[int], inputs: Any, limit: int) -> None:
            said.update(zip(rows, self._replies(inputs, limit, options(rows)), strict=True))

        def go_on(texts: dict[int, str], limit: int) -> None:
            if rows := list(texts):
                images = [prompts[row].image for row in rows]
                reply(rows, self._chat_inputs(images, list(texts.values())), limit)

        with self.source.running():
            free = [
                r for r, prompt in enumerate(prompts) if not (self.captioning or prompt.opening)
            ]
            if rows := [r for r in range(len(prompts)) if r not in free or not self._thought]:
                reply(rows, self._inputs([prompts[row] for row in rows]), max_tokens)
            # These will think, so they get the room: cut short, it goes on thinking in its answer.
            thinking = [row for row in free if self._thought or has_reasoning(said[row])]
            asked = {row: self._templated(prompts[row].text) for row in thinking}
            go_on(asked, max_tokens + MOST_REASONING)
            closings = {row: _closing(self._thought + said[row]) for row in asked}
            go_on({r: asked[r] + said[r] + end for r, end in closings.items() if end}, max_tokens)
            return [without_wrappers(said[row]) for row in range(len(prompts))]

    def _replies(self, inputs: Any, max_tokens: int, options: dict[str, Any]) -> list[str]:
        output = self.model.generate(**inputs, max_new_tokens=max_tokens, **_ONE_TEXT | options)
        asked = inputs.get("input_ids", output[:, :0])
        return list(map(self._reply, output.tolist(), asked.tolist()))

    def _reply(self, tokens: list[int], asked: list[int]) -> str:
        padding = self.model.generation_config.pad_token_id  # while the other rows went on
        while len(tokens) > len(asked) and tokens[-1] == padding:
            tokens.pop()
        is_opening = self.captioning and self.captioning.prompting is not Prompting.TASK
        if is_opening or not asked or tokens[: len(asked)] != asked:  # most repeat the question
            return self._decoded(tokens)
        # Decoded alone, the first word would lose its space to some tokenizers.
        return self._decoded(tokens[len(asked) - 1 :]).removeprefix(self._decoded(asked[-1:]))

    def _decoded(self, tokens: list[int]) -> str:
        """With any tags of reasoning, which are special tokens to some tokenizers."""
        decode = partial(self.processor.tokenizer.decode, skip_special_tokens=True)
        return "".join(tag or decode(list(run)) for tag, run in groupby(tokens, self._tags.get))

    @cached_property
    def _tags(self) -> dict[int, str]:
        return {token: text for text, token in self._added_tokens.items() if has_reasoning(text)}

    def yes_log_odds(self, questions: Sequence[Prompt]) -> list[float]:
        with self.source.running():
            inputs, (shared, telling) = self._inputs(questions), self.yes_and_no
            start, answers = inputs["input_ids"].shape[1], telling.flatten().tolist()

            def allowed(_row: int, so_far: Tensor) -> list[int]:
                return shared[len(so_far) - start :][:1] or answers

            output = self.model.generate(
                **inputs,
                max_new_tokens=len(shared) + 1,
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
                prefix_allowed_tokens_fn=allowed,
                output_logits=True,
                return_dict_in_generate=True,
            )
        return log_odds(output.logits[-1][:, telling]).tolist()

    def image_embeddings(self, pixels: Tensor) -> Tensor:
        return self.embeddings_of(pixels)[0]

    def embeddings_of(self, pixels: Tensor) -> Tensor:
        """The frozen tower's output for each image, as the language model reads it."""
        with self.source.running():
            output = self.model.get_image_features(pixels.to(self.device, self.model.dtype))
            return torch.stack(list(output.pooler_output))


def _closing(text: str) -> str:
    """What takes the model from the reasoning that the text stops in, if any, to its answer."""
    return (tag := end_of_reasoning(text)) and f"\n{tag}\n\n"
