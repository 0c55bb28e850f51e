"""A trained captioner with all that it needs, and the folder that stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tellapart.captioners.base import Captioner, Sizes, WordCaptioner
from tellapart.captioners.catalogue import build_adapted, build_captioner
from tellapart.captioners.lora import load_adapter, save_adapter
from tellapart.captioners.pretrained import PretrainedCaptioner
from tellapart.config.schema import Config
from tellapart.errors import ModelError
from tellapart.listeners.vsepp import Vsepp
from tellapart.storage import read_versioned_json, write_bytes, write_json
from tellapart.text.codec import Codec, WordCodec
from tellapart.text.vocabulary import Vocabulary
from tellapart.vision.encoders import EncoderSpec

FORMAT, VERSION = "tellapart-model", 1
DESCRIPTION, WEIGHTS, LISTENER = "model.json", "model.safetensors", "listener.safetensors"
IN_A_RUN = Path("models", "distinctive")


@dataclass(frozen=True)
class TrainedModel:
    captioner: Captioner
    vocabulary: Vocabulary
    encoder: EncoderSpec
    config: Config
    listener: Vsepp | None = None  # a fine-tuned model has none of its own

    @property
    def codec(self) -> Codec:
        if isinstance(self.captioner, PretrainedCaptioner):
            return self.captioner.codec
        return WordCodec(self.vocabulary)

    def save(self, folder: Path) -> None:
        description = {
            "format": FORMAT,
            "version": VERSION,
            "encoder": asdict(self.encoder),
            "config": self.config.model_dump(),
            "vocabulary": self.vocabulary.words,
        }
        if isinstance(self.captioner, PretrainedCaptioner):
            save_adapter(self.captioner, self.encoder, folder)
        elif isinstance(self.captioner, WordCaptioner):
            write_bytes(folder / WEIGHTS, save(self.captioner.weights()))
            description["sizes"] = asdict(self.captioner.sizes)
        if self.listener is not None:
            write_bytes(folder / LISTENER, save(self.listener.weights()))
        write_json(folder / DESCRIPTION, description)  # last: a folder with a description is whole

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "TrainedModel":
        """Open a model folder, or the distinctive model of a run folder."""
        found = find_model_folder(folder)
        if found is None:
            raise ModelError(
                f"{folder} holds no finished model: it has neither {DESCRIPTION} nor "
                f"{IN_A_RUN / DESCRIPTION}. Give a folder written by `tellapart run` or `train`."
            )
        description = read_versioned_json(found / DESCRIPTION, FORMAT, VERSION)
        try:
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
                return cls._built(description, found, device)
        except torch.OutOfMemoryError as error:
            raise ModelError(f"The model in {found} does not fit on {device}.") from error
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ModelError(f"The model in {found} is damaged: {error}") from error

    @classmethod
    def _built(
        cls, description: dict[str, Any], folder: Path, device: torch.device
    ) -> "TrainedModel":
        config = Config.model_validate(description["config"])
        vocabulary = Vocabulary(description["vocabulary"])
        encoder = EncoderSpec(**description["encoder"])
        if config.model.kind == "pretrained":
            adapted = build_adapted(config, encoder, device)
            load_adapter(adapted, folder)
            return cls(adapted.eval(), vocabulary, encoder, config)
        sizes = Sizes(**description["sizes"])
        if len(vocabulary) != sizes.vocabulary:
            raise ValueError("the vocabulary does not fit the weights")
        captioner = build_captioner(config.model, sizes)
        captioner.load_weights(load_file(folder / WEIGHTS))
        listener = Vsepp(config.listener, vocabulary, sizes.pooled)
        listener.load_state_dict(load_file(folder / LISTENER))
        return cls(captioner.to(device).eval(), vocabulary, encoder, config, listener.to(device))


def find_model_folder(folder: Path) -> Path | None:
    return next((at for at in (folder, folder / IN_A_RUN) if (at / DESCRIPTION).is_file()), None)
