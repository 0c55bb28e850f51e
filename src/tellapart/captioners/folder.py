"""A trained captioner with all that it needs, and the folder that stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tellapart.captioners.base import Blueprint, Captioner
from tellapart.config.schema import Config
from tellapart.errors import ConfigError, ModelError
from tellapart.features.encoders import EncoderSpec
from tellapart.listeners.base import Listener, listener_named
from tellapart.registry import CAPTIONERS
from tellapart.storage import read_versioned_json, write_bytes, write_json
from tellapart.text.codec import Codec
from tellapart.text.vocabulary import Vocabulary

FORMAT, VERSION = "tellapart-model", 1
DESCRIPTION, LISTENER = "model.json", "listener.safetensors"
IN_A_RUN = Path("models", "distinctive")


@dataclass(frozen=True)
class TrainedModel:
    captioner: Captioner
    vocabulary: Vocabulary
    encoder: EncoderSpec
    config: Config
    listener: Listener | None = None  # a fine-tuned model has none of its own

    @property
    def codec(self) -> Codec:
        return self.captioner.codec_for(self.vocabulary)

    def save(self, folder: Path) -> None:
        description = {
            "format": FORMAT,
            "version": VERSION,
            "encoder": asdict(self.encoder),
            "config": self.config.model_dump(),
            "vocabulary": self.vocabulary.words,
            **self.captioner.save(folder, self.encoder),
        }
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
        except ConfigError as error:
            raise ModelError(f"The model in {found} needs an extension. {error}") from error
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
        plan = Blueprint(config, vocabulary, encoder, device)
        captioner = CAPTIONERS[config.model.kind].load(plan, folder, description).eval()
        if not captioner.keeps_a_listener:
            return cls(captioner, vocabulary, encoder, config)
        width = description["sizes"]["pooled"]
        listener = listener_named(config.listener.kind)(config.listener, vocabulary, width)
        listener.load_state_dict(load_file(folder / LISTENER))
        return cls(captioner, vocabulary, encoder, config, listener.to(device).eval())


def find_model_folder(folder: Path) -> Path | None:
    return next((at for at in (folder, folder / IN_A_RUN) if (at / DESCRIPTION).is_file()), None)
