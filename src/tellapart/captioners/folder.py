"""A trained captioner with all that it needs, and the folder that stores it."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from tellapart.captioners.base import Captioner, Sizes
from tellapart.captioners.catalogue import build_captioner
from tellapart.config.schema import Config
from tellapart.errors import ModelError
from tellapart.storage import read_versioned_json, write_bytes, write_json
from tellapart.text.vocabulary import Vocabulary
from tellapart.vision.encoders import EncoderSpec

FORMAT, VERSION = "tellapart-model", 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
IN_A_RUN = Path("models", "distinctive")


@dataclass(frozen=True)
class TrainedModel:
    captioner: Captioner
    vocabulary: Vocabulary
    encoder: EncoderSpec
    config: Config

    def save(self, folder: Path) -> None:
        write_bytes(folder / WEIGHTS, save(self.captioner.state_dict()))
        # Written last: a folder with a description is whole.
        description = {
            "format": FORMAT,
            "version": VERSION,
            "encoder": asdict(self.encoder),
            "sizes": asdict(self.captioner.sizes),
            "config": self.config.model_dump(),
            "vocabulary": self.vocabulary.words,
        }
        write_json(folder / DESCRIPTION, description)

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
            config = Config.model_validate(description["config"])
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
                captioner = build_captioner(config.model, Sizes(**description["sizes"]))
            captioner.load_state_dict(load_file(found / WEIGHTS))
            vocabulary = Vocabulary(description["vocabulary"])
            if len(vocabulary) != captioner.sizes.vocabulary:
                raise ValueError("the vocabulary does not fit the weights")
            encoder = EncoderSpec(**description["encoder"])
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ModelError(f"The model in {found} is damaged: {error}") from error
        return cls(captioner.to(device).eval(), vocabulary, encoder, config)


def find_model_folder(folder: Path) -> Path | None:
    return next((at for at in (folder, folder / IN_A_RUN) if (at / DESCRIPTION).is_file()), None)
