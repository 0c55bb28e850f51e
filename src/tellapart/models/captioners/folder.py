"""A trained captioner with all that it needs, and the folder that stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tellapart.core.checksums import checksum
from tellapart.core.config.schema import Config
from tellapart.core.errors import ConfigError, DataError, ModelError
from tellapart.core.formats import MODEL
from tellapart.core.registry import CAPTIONERS
from tellapart.core.storage import write_bytes
from tellapart.models.captioners.base import Blueprint, Captioner
from tellapart.models.features.encoders import EncoderSpec
from tellapart.models.listeners.base import Listener, listener_named
from tellapart.text.codec import Codec
from tellapart.text.vocabulary import Vocabulary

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
            "encoder": asdict(self.encoder),
            "config": self.config.model_dump(),
            "vocabulary": self.vocabulary.words,
            **self.captioner.save(folder, self.encoder),
        }
        if self.listener is not None:
            write_bytes(folder / LISTENER, save(self.listener.weights()))
        description["checksums"] = {
            file.name: checksum(file) for file in sorted(folder.glob("[!.]*.safetensors"))
        }
        MODEL.write(folder / DESCRIPTION, description)  # last: a folder with a description is whole

    def is_saved_in(self, folder: Path) -> bool:
        with TemporaryDirectory() as scratch:
            self.captioner.save(Path(scratch), self.encoder)
            own = Path(scratch).glob("*.safetensors")
            return all(_same_tensors(file, folder / file.name) for file in own)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "TrainedModel":
        """Open a model folder, or the distinctive model of a run folder."""
        found = find_model_folder(folder)
        if found is None:
            raise ModelError(
                f"{folder} holds no finished model: it has neither {DESCRIPTION} nor "
                f"{IN_A_RUN / DESCRIPTION}. Give a folder written by `tellapart run` or `train`."
            )
        description = MODEL.read(found / DESCRIPTION)
        try:
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
                return cls._built(description, found, device)
        except ConfigError as error:
            raise ModelError(f"The model in {found} needs an extension. {error}") from error
        except torch.OutOfMemoryError as error:
            raise ModelError(f"The model in {found} does not fit on {device}.") from error
        except KeyError as error:
            raise ModelError(f"{found / DESCRIPTION} is damaged: {error} is missing.") from error
        except (OSError, SafetensorError, TypeError, ValueError, RuntimeError) as error:
            raise ModelError(f"The model in {found} is damaged: {error}") from error

    @classmethod
    def _built(
        cls, description: dict[str, Any], folder: Path, device: torch.device
    ) -> "TrainedModel":
        for name, right in (description["checksums"] if description["version"] > 1 else {}).items():
            if checksum(folder / name) != right:
                raise ModelError(
                    f"The model in {folder} is damaged: {name} has changed since it was saved. "
                    f"Copy it again, or delete {DESCRIPTION} and repeat the training command."
                )
        config = stored_config(description, folder / DESCRIPTION)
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
    try:
        return next(filter(is_finished, (folder, folder / IN_A_RUN)), None)
    except OSError as error:
        raise ModelError(f"Cannot read {folder}: {error.strerror}.") from error


def is_finished(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file()


def stored_config(content: dict[str, Any], path: Path) -> Config:
    try:
        return Config.model_validate(content["config"])
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ["config", *first["loc"]]))
        raise DataError(f"{path} is damaged: {place}: {first['msg']}.") from error


def _same_tensors(file: Path, other: Path) -> bool:
    try:
        own, others = load_file(file), load_file(other)
    except (OSError, SafetensorError):
        return False
    return own.keys() == others.keys() and all(torch.equal(own[k], others[k]) for k in own)
