"""Pretrained models from the Hugging Face hub or from a folder, pinned to one revision."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from tellapart.errors import ModelError

MODEL_FILES = (".json", ".safetensors", ".jinja", ".model", ".txt")


@dataclass(frozen=True)
class Pretrained:
    """``revision`` is the hub's commit, or a hash of a folder's files."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str) -> "Pretrained":
        """Pin ``name`` to the copy already downloaded, or else to the hub's newest."""
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()), _folder_hash(Path(name)))
        return cls(name, _hub_file(name, "config.json", None).parent.name)

    def read_json(self, file_name: str) -> dict[str, Any]:
        folder = Path(self.name)
        with _loading(self.name):
            local = folder.is_dir()
            path = folder / file_name if local else _hub_file(self.name, file_name, self.revision)
            return dict(json.loads(path.read_text(encoding="utf-8")))

    def writes_text(self) -> bool:
        """Whether it is an image-text-to-text model."""
        from transformers.models.auto import modeling_auto

        kind = self.read_json("config.json").get("model_type")
        return kind in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    def image_preprocessing(self) -> dict[str, Any]:
        try:
            return self.read_json("preprocessor_config.json")
        except ModelError:
            # Since version 5, transformers saves a processor's parts in one file.
            with suppress(ModelError, KeyError):
                return dict(self.read_json("processor_config.json")["image_processor"])
            raise

    def load(self, auto_class: str, **options: Any) -> Any:
        """Call ``from_pretrained`` of the transformers class of this name."""
        import transformers

        folder = Path(self.name)
        if folder.is_dir() and _folder_hash(folder) != self.revision:
            raise ModelError(
                f"The files in {folder} have changed since this model was trained on "
                "them. Put the old files back, or train again."
            )
        revision = None if folder.is_dir() else self.revision
        with _loading(self.name), transformers_silenced():
            loader = getattr(transformers, auto_class)
            return loader.from_pretrained(self.name, revision=revision, **options)

    def load_model(self) -> Any:
        return self.load("AutoModel", use_safetensors=True, dtype="float32").eval()


def _hub_file(name: str, file_name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _loading(name):
        cached = try_to_load_from_cache(name, file_name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        with transformers_silenced():
            return Path(hf_hub_download(name, file_name, revision=revision))


def _folder_hash(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in MODEL_FILES)
    hashes = (_file_hash(path, path.stat().st_size, path.stat().st_ctime_ns) for path in files)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:40]


@lru_cache(maxsize=256)
def _file_hash(path: Path, _size: int, _changed: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # the hub client, transformers and safetensors share no base class
        cause = str(error).strip().split("\n")[0]
        raise ModelError(
            f"Cannot load the model {name}: {cause}\nCheck the name and the connection to "
            "huggingface.co, or give a folder that holds the model as safetensors."
        ) from error


@contextmanager
def transformers_silenced() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
