"""The charge for keywords dressed as a sentence, which only a language model tells from one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from tellapart.core.errors import ModelError, needing_models
from tellapart.integrations.trl.columns import Completion, text_of
from tellapart.integrations.trl.pickling import PicklesWithoutModel
from tellapart.text.languages import capitalized

if TYPE_CHECKING:
    from tellapart.models.pretrained.hub import ModelRef

LEAD_IN = "Description of the photo:"
# Surprise in nats, set for the default model on PhotoBook's tuning groups.
USUAL = 3.0  # for a token
FREE = 28.0  # for a stretch, beyond the usual: enough for a few rare names
HALF_WAY = 20.0  # so much more costs a half


@dataclass
class FluencyReward(PicklesWithoutModel):
    """0 for a sentence, and down to -1 for words that a language model cannot make sense of.

    It is a guard to add to a reward that looks at the picture. It does not favour bland captions:
    all that read as language get the same 0.
    """

    model: str = "HuggingFaceTB/SmolLM2-135M"
    device: str = "auto"

    def __post_init__(self) -> None:
        self.__name__ = "fluency"

    def __call__(self, completions: Sequence[Completion], **_: Any) -> list[float]:
        return [self._value(text_of(completion).strip()) for completion in completions]

    def _value(self, text: str) -> float:
        if not any(map(str.isalpha, text)):
            return -1.0
        excess = worst_stretch(self._surprises(capitalized(text.rstrip(".!? ")) + ".")) - FREE
        return -excess / (excess + HALF_WAY) if excess > 0 else 0.0

    def _surprises(self, sentence: str) -> list[float]:
        source, tokenizer, model = self._reader
        import torch

        with source.running(), torch.no_grad():
            lead_in = tokenizer(LEAD_IN).input_ids
            said = tokenizer(f" {sentence}", add_special_tokens=False).input_ids
            tokens = torch.tensor(lead_in + said, device=model.device)
            if len(tokens) > (
                most := getattr(model.config, "max_position_embeddings", len(tokens))
            ):
                raise ModelError(
                    f"{self.model} reads {most:,} tokens, and a completion needs {len(tokens):,}. "
                    "Lower max_completion_length, or give a model that reads more."
                )
            logits = model(tokens[None, :-1]).logits[0, -len(said) :]
        surprises = torch.nn.functional.cross_entropy(
            logits, tokens[-len(said) :], reduction="none"
        )
        return surprises.tolist()

    @cached_property
    def _reader(self) -> "tuple[ModelRef, Any, Any]":
        with needing_models():
            from tellapart.models.devices import choose_device
            from tellapart.models.pretrained.hub import ModelRef

        source, device = ModelRef.find(self.model), choose_device(self.device)
        model = source.load_model("AutoModelForCausalLM").to(device)
        return source, source.load("AutoTokenizer"), model


def worst_stretch(surprises: Iterable[float]) -> float:
    """The most that any tokens on end exceed the usual by. Easy words around them hide nothing."""
    return max(accumulate(surprises, lambda run, one: max(run + one - USUAL, 0.0), initial=0.0))
