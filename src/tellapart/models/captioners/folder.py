"""A trained captioner with all that it needs, and the folder that stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tellapart.core.checksums import checksum, checksum_of_json
from tellapart.core.config.schema import Config
from tellapart.core.errors import ConfigError, ModelError
from tellapart.core.formats import MODEL, validated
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
        description["checksum"] = checksum_of_json(description)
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
        config = validated(Config, description["config"], folder / DESCRIPTION)
        kind = CAPTIONERS[config.model.kind]
        _check_unchanged(description, folder)
        vocabulary = Vocabulary(description["vocabulary"])
        encoder = EncoderSpec(**description["encoder"])
        plan = Blueprint(config, vocabulary, encoder, device)
        captioner = kind.load(plan, folder, description).eval()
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


def _check_unchanged(description: dict[str, Any], folder: Path) -> None:
    changed = [n for n, right in description["checksums"].items() if checksum(folder / n) != right]
    covered = {k: v for k, v in description.items() if k not in ("format", "version", "checksum")}
    if description.get("checksum") not in (None, checksum_of_json(covered)):
        changed.append(f'{DESCRIPTION} (if you edited it, remove its "checksum")')
    if changed:
        raise ModelError(
            f"The model in {folder} is damaged: {changed[0]} has changed since it was saved. "
            f"Copy it again, or delete {DESCRIPTION} and repeat the training command."
        )


def _same_tensors(file: Path, other: Path) -> bool:
    try:
        own, others = load_file(file), load_file(other)
    except (OSError, SafetensorError):
        return False
    return own.keys() == others.keys() and all(torch.equal(own[k], others[k]) for k in own)
